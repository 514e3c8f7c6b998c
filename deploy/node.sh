#!/usr/bin/env bash
# Run one node of a cluster with mutual TLS. All deployments use this Dask configuration.
set -euo pipefail

usage() {
    cat >&2 <<END
Usage: DGC_TLS=DIRECTORY $0 scheduler [OPTION...]
       DGC_TLS=DIRECTORY $0 worker tls://HOST:8786 [OPTION...]
       DGC_TLS=DIRECTORY $0 client COMMAND...
DIRECTORY comes from make-certificates.sh. Each role reads only the subdirectory of its own name.
END
    exit 2
}

role=${1:-}
[[ -n ${DGC_TLS:-} && $role =~ ^(scheduler|worker|client)$ ]] || usage
shift
for file in "$DGC_TLS/$role"/{ca.crt,tls.crt,tls.key}; do
    if [[ ! -r $file ]]; then
        echo "Cannot read $file as user $UID. Create DGC_TLS with make-certificates.sh." >&2
        exit 1
    fi
done
tls=$(cd -- "$DGC_TLS/$role" >/dev/null && pwd)

export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
export DASK_DISTRIBUTED__COMM__DEFAULT_SCHEME=tls
export DASK_DISTRIBUTED__COMM__TLS__MIN_VERSION=1.3
export DASK_DISTRIBUTED__COMM__TLS__CA_FILE=$tls/ca.crt
for section in SCHEDULER WORKER CLIENT; do
    export "DASK_DISTRIBUTED__COMM__TLS__${section}__CERT=$tls/tls.crt"
    export "DASK_DISTRIBUTED__COMM__TLS__${section}__KEY=$tls/tls.key"
done

# Even with --no-dashboard, Dask serves logs and metrics over plain HTTP on every interface.
# That server cannot be disabled, so it is bound to loopback and has no routes.
export DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES='[]' DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'
security_options=(--protocol tls --no-dashboard --dashboard-address 127.0.0.1:0)

case $role in
scheduler) exec dask scheduler "${security_options[@]}" "$@" ;;
worker) exec dask worker "${security_options[@]}" "$@" ;;
client)
    (($#)) || usage
    exec "$@"
    ;;
esac

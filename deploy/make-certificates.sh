#!/usr/bin/env bash
# Generate the certificates of one cluster:
# DIRECTORY/{scheduler,worker,client}/{ca.crt,tls.crt,tls.key}.
set -euo pipefail

if (($# < 1 || $# > 2)) || [[ $1 == -* || ! ${2:-1} =~ ^[1-9][0-9]*$ ]]; then
    echo "Usage: $0 DIRECTORY [DAYS]   (valid for 365 days by default)" >&2
    exit 2
fi
directory=$1 days=${2:-365}
if [[ -e $directory ]]; then
    echo "$directory exists, and a running cluster may depend on it. Choose a new path." >&2
    exit 1
fi

umask 077
staging=$(mktemp -d "${directory%/}.XXXXXX")
trap 'rm -rf "$staging"' EXIT
echo '*' >"$staging/.gitignore"
authority=$staging/authority
mkdir "$authority"

# create_request NAME KEY [OPTION...]. It ignores the extensions in the system's openssl.cnf.
create_request() {
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$2"
    openssl req -new -config <(printf '[req]\ndistinguished_name=name\n[name]\n') \
        -subj "/CN=dgc $1" -key "$2" "${@:3}"
}

create_request authority "$authority/key" -x509 -days "$days" -out "$authority/crt" \
    -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign \
    -addext subjectKeyIdentifier=hash

for role in scheduler worker client; do
    mkdir "$staging/$role"
    cp "$authority/crt" "$staging/$role/ca.crt"
    # The scheduler and workers are both TLS clients and servers. Dask does not verify host names.
    usage=serverAuth,clientAuth
    [[ $role == client ]] && usage=clientAuth
    printf '%s\n' basicConstraints=critical,CA:FALSE keyUsage=critical,digitalSignature \
        "extendedKeyUsage=$usage" authorityKeyIdentifier=keyid >"$authority/extensions"
    create_request "$role" "$staging/$role/tls.key" -out "$authority/request"
    if ! output=$(openssl x509 -req -in "$authority/request" -days "$days" \
        -CA "$authority/crt" -CAkey "$authority/key" -set_serial "0x$(openssl rand -hex 16)" \
        -extfile "$authority/extensions" -out "$staging/$role/tls.crt" 2>&1); then
        echo "$output" >&2
        exit 1
    fi
done

# Delete the CA key, so that no further certificate can be signed.
rm -r "$authority"
mv "$staging" "$directory"

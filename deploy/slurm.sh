#!/usr/bin/env bash
# Run one dgc command on a cluster that lasts as long as the job. From a shared directory:
#   sbatch --nodes=9 deploy/slurm.sh compress edges/ -o summary.zarr
# The first node runs the scheduler and the command. Each other node runs a worker.
#SBATCH --job-name=dgc
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=04:00:00
#SBATCH --no-kill
set -euo pipefail

fail() {
    echo "$1" >&2
    exit 1
}

# Slurm runs a copy of this script, so the other scripts cannot be located from $0.
deploy=${DGC_DEPLOY:-deploy}
[[ -x $deploy/node.sh ]] || fail "$deploy/node.sh is missing. Set DGC_DEPLOY to its directory."
(($#)) || fail "Give a dgc command, as in: sbatch $deploy/slurm.sh compress edges/ -o summary.zarr"
workers=$((${SLURM_JOB_NUM_NODES:-0} - 1))
((workers > 0)) || fail "Submit this script with sbatch, on two nodes or more."

job_directory=$(mktemp -d "$PWD/.dgc-job-$SLURM_JOB_ID.XXXXXX")
scheduler='' step=''
clean_up() {
    rm -rf "$job_directory"
    kill "$step" "$scheduler" 2>/dev/null || true
}
trap clean_up EXIT

export DGC_TLS=$job_directory/tls
"$deploy/make-certificates.sh" "$DGC_TLS"
# Keep Dask's verbose log separate from the output of the command.
log=slurm-$SLURM_JOB_ID-dask.log
echo "The scheduler and the workers log to $log." >&2
network=()
[[ -z ${DGC_INTERFACE:-} ]] || network=(--interface "$DGC_INTERFACE")

# Use any free port, since another job may have a scheduler on this node.
"$deploy/node.sh" scheduler --port 0 --scheduler-file "$job_directory/scheduler.json" \
    "${network[@]}" >>"$log" 2>&1 &
scheduler=$!
until address=$(grep -so -m 1 'tls://[^"]*' "$job_directory/scheduler.json"); do
    kill -0 "$scheduler" 2>/dev/null || fail "The scheduler did not start. See $log."
    sleep 0.2
done

# The job continues if a worker or its node fails.
cores=${SLURM_CPUS_PER_TASK:-1}
memory=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * cores))}
limit=auto
((memory == 0)) || limit=${memory}MiB
srun --nodes="$workers" --ntasks="$workers" --cpus-per-task="$cores" \
    --exclude="$SLURMD_NODENAME" --no-kill --kill-on-bad-exit=0 --wait=0 \
    "$deploy/node.sh" worker "$address" --nthreads "$cores" --memory-limit "$limit" \
    --death-timeout 300 "${network[@]}" >>"$log" 2>&1 &
step=$!

"$deploy/node.sh" client dgc "$@" --scheduler "$address"

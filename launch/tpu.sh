#!/usr/bin/env bash
# Installs this checkout on every worker of a TPU VM that exists, and runs one command across them.
#
#   launch/tpu.sh my-tpu us-central2-b train multi30k-de-en --out runs/de-en
#
# The run is written in the home folder of the worker that JAX numbers 0.
set -euo pipefail

if (($# < 3)); then
    echo "Usage: $0 NAME ZONE train|generate|score ARGUMENTS..." >&2
    exit 2
fi
name=$1 zone=$2
shift 2
workers=(--zone "$zone" --worker all)

archive=$(mktemp)
trap 'rm -f "$archive"' EXIT
git -C "$(dirname "$0")/.." archive --format tar.gz HEAD >"$archive"
gcloud compute tpus tpu-vm scp "$archive" "$name:jaxgen.tar.gz" "${workers[@]}"
gcloud compute tpus tpu-vm ssh "$name" "${workers[@]}" --command "
    set -e
    mkdir -p jaxgen-source && tar -xzf jaxgen.tar.gz -C jaxgen-source
    ${PYTHON:-python3.11} -m venv jaxgen-venv
    jaxgen-venv/bin/pip install --quiet './jaxgen-source[tpu]'
    jaxgen-venv/bin/python -m jaxgen.distributed $(printf '%q ' "$@")"

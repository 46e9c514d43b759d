#!/usr/bin/env bash
# Installs this checkout on every worker of a TPU VM that exists, and runs one command across them.
#
#   launch/tpu.sh my-tpu us-central2-b train multi30k-de-en --out runs/de-en
#
# Every worker ends with the run, under its home folder. The image's own Python may be too old, so
# uv finds or downloads the version in PYTHON.
set -euo pipefail

if (($# < 3)); then
    echo "Usage: $0 NAME ZONE train|generate|score|ablate ARGUMENTS..." >&2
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
    rm -rf jaxgen-source && mkdir jaxgen-source && tar -xzf jaxgen.tar.gz -C jaxgen-source
    [ -x jaxgen-uv/bin/uv ] || python3 -m pip install --quiet --target jaxgen-uv uv >&2
    jaxgen-uv/bin/uv venv --quiet --allow-existing --python $(printf %q "${PYTHON:-3.14}") jaxgen-venv
    jaxgen-uv/bin/uv pip install --quiet --python jaxgen-venv --reinstall-package jaxgen './jaxgen-source[tpu]'
    jaxgen-venv/bin/python -m jaxgen.distributed $(printf '%q ' "$@")"

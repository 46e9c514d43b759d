#!/usr/bin/env bash
# One command across all the GPUs of several machines, over ssh. The first machine writes the run.
#
#   launch/hosts.sh 10.0.0.1,10.0.0.2 train multi30k-de-en --out runs/de-en
#
# Each machine needs this folder, this Python and the data at the same paths.
set -euo pipefail

if (($# < 2)); then
    echo "Usage: $0 HOST,HOST,... train|generate|score ARGUMENTS..." >&2
    exit 2
fi
IFS=, read -ra hosts <<<"$1"
shift
python=${PYTHON:-$(command -v python)}

trap 'jobs -p | xargs -r kill' EXIT
started=()
for number in "${!hosts[@]}"; do
    command=$(printf '%q ' env ${JAXGEN_DATA:+"JAXGEN_DATA=$JAXGEN_DATA"} "$python" \
        -m jaxgen.distributed --coordinator "${hosts[0]}:${PORT:-8476}" \
        --hosts "${#hosts[@]}" --host "$number" "$@")
    # With a terminal, the command ends when its connection does.
    ssh -tt "${hosts[number]}" "cd $(printf %q "$PWD") && $command" </dev/null &
    started+=($!)
done
for process in "${started[@]}"; do
    wait "$process"
done

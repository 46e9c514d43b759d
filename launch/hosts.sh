#!/usr/bin/env bash
# One command across all the GPUs of several machines, over ssh. Each machine ends with the run.
#
#   launch/hosts.sh 10.0.0.1,10.0.0.2 train multi30k-de-en --out runs/de-en
#
# Each machine needs this folder, this Python and the data at the same paths.
set -euo pipefail

if (($# < 2)); then
    echo "Usage: $0 HOST,HOST,... train|generate|score|ablate ARGUMENTS..." >&2
    exit 2
fi
IFS=, read -ra hosts <<<"$1"
shift
python=${PYTHON:-$(command -v python)}

# Host 0 listens on the coordinator's address alone. Debian gives a machine's own name a loopback
# address, so in that case another host says which address it would reach.
coordinator=${hosts[0]#*@}
address_from() {
    ssh -T "$1" "getent ahostsv4 $(printf %q "$coordinator")" </dev/null | awk 'NR == 1 {print $1}'
}
if [[ $(address_from "${hosts[0]}") == 127.* ]] && address=$(address_from "${hosts[-1]}"); then
    coordinator=$address
fi

# Each command's input is a pipe that only this script holds open. However the script or the
# connection ends, the command is then stopped. A terminal would do that too, but garbles results.
scratch=$(mktemp -d)
mkfifo "$scratch/pipe"
exec 3<>"$scratch/pipe" 4<"$scratch/pipe"
rm -r "$scratch"
watchdog='exec 3<&0; { cat; kill $$; } <&3 >/dev/null 2>&1 &'

trap 'jobs -p | xargs -r kill 2>/dev/null || true' EXIT
for number in "${!hosts[@]}"; do
    command=$(printf '%q ' env ${JAXGEN_DATA:+"JAXGEN_DATA=$JAXGEN_DATA"} "$python" \
        -m jaxgen.distributed --coordinator "$coordinator:${PORT:-8476}" \
        --hosts "${#hosts[@]}" --host "$number" "$@")
    ssh -T "${hosts[number]}" "$watchdog cd $(printf %q "$PWD") && exec $command </dev/null" <&4 3>&- &
done
for _ in "${hosts[@]}"; do
    wait -n
done

#!/usr/bin/env bash
# One training across the GPUs of several nodes. For a sweep, use `jaxgen sweep --executor slurm`.
#
#   sbatch launch/slurm.sbatch train multi30k-de-en --out runs/de-en
#
# JAX gives each task one GPU, so keep the two counts equal. A requeued job resumes.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

srun --kill-on-bad-exit "${PYTHON:-python}" -m jaxgen.distributed --cluster slurm "$@"

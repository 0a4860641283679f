#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=7-00:00:00
# Runs ./ccsm.exe, with a snapshot of every node every ten minutes. To read them, at any time:
#   stackshot snapshots-JOBID/ --show summary,trend

# One sampler on each node, sharing the job's CPUs and holding none of its memory or GPUs.
# Before Slurm 20.11, leave out --overlap.
srun --overlap --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" \
  --ntasks-per-node=1 --mem=0 --gres=none --cpu-bind=none --mpi=none --kill-on-bad-exit=0 --wait=0 \
  stackshot --name ccsm.exe --job "$SLURM_JOB_ID" --local --every 10m -q \
  -o "snapshots-$SLURM_JOB_ID/" &

# The samplers wait for it to start. The end of this script ends them, and they finish their files.
srun ./ccsm.exe

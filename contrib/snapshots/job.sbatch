#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=7-00:00:00
# Runs ./ccsm.exe, with a snapshot of every node every ten minutes. To read them, at any time:
#   stackshot snapshots-JOBID/ --show summary,trend

# One sampler on each node, which keeps no CPU, memory or GPU from the job's other steps.
# In a heterogeneous job, start one such step for each component, with --het-group.
sharing=(--overlap)
case $(srun --version) in
# Before 22.05 a step that overlaps still holds its CPUs, unless it asks for none.
*' 1'?.* | *' 20.02.'*) sharing=(--overcommit) ;;
*' 20.11.'[012]) sharing+=(--overcommit) ;;
*' 20.11.'*) sharing+=(--overcommit --exact) ;;
*' 21.08.'*)
  sharing+=(--overcommit --exact)
  export SLURM_OVERLAP=1 # and the job's own steps wait for no other
  ;;
esac
(
  # srun would take these for its own requests, whatever --gres says.
  unset "${!SLURM_GPU@}" SLURM_{CPUS,MEM,NTASKS}_PER_GPU {SLURM,SRUN}_CPUS_PER_TASK \
    SLURM_TRES_{PER_TASK,BIND}
  exec srun "${sharing[@]}" --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" \
    --ntasks-per-node=1 --mem=0 --gres=none --cpu-bind=none --mpi=none --kill-on-bad-exit=0 \
    --wait=0 stackshot --name ccsm.exe --job "$SLURM_JOB_ID" --local --every 10m -q \
    -o "snapshots-$SLURM_JOB_ID/"
) &

# The samplers wait for it to start. The end of this script ends them, and they finish their files.
srun ./ccsm.exe

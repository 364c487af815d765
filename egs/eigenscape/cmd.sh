# shellcheck shell=bash
# Where jobs run; see docs/cluster.md. gpu_cmd is for the jobs that can use a GPU. On Slurm:
#   cmd="slurm.py --mem 2G"  gpu_cmd="slurm.py --mem 4G --gpu 1"
export cmd="run.py" gpu_cmd="run.py --gpu 1"

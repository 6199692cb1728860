# @package _global_
# A Slurm job array. A job that is pre-empted or runs out of time is queued again, and resumes.
defaults:
  - override /hydra/launcher: submitit_slurm

hydra:
  mode: MULTIRUN
  launcher:
    name: cds
    gpus_per_node: 1
    cpus_per_task: 4
    mem_gb: 64
    timeout_min: 240
    max_num_timeout: 50

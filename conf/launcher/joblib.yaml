# @package _global_
# One machine: a worker for each GPU.
defaults:
  - override /hydra/launcher: joblib

hydra:
  mode: MULTIRUN
  launcher:
    n_jobs: ${gpus_or_one:}
    batch_size: 1

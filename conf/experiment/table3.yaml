# @package _global_
# CDS with its demonstrations shuffled, and from easy to hard.
experiment:
  name: table3

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: llama2_7b
      dataset: math
      selector: cds
      order: shuffled,easy_to_hard

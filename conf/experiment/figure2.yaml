# @package _global_
# CDS's gain by the questions' difficulty, from the runs of table1.
experiment:
  name: figure2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: llama2_7b,llama2_13b,llama3_8b,mistral_7b,qwen_7b
      dataset: math,arc_challenge
      selector: uniform,kate,cds

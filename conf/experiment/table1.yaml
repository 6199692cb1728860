# @package _global_
# The selectors on MATH and ARC-Challenge. The model comes first, so that each is loaded once.
experiment:
  name: table1

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: llama2_7b,llama2_13b,llama3_8b,mistral_7b,qwen_7b
      dataset: math,arc_challenge
      selector: uniform,kate,cds

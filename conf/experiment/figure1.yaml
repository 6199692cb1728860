# @package _global_
# CDS with each retriever.
experiment:
  name: figure1

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: llama2_7b,llama2_13b,llama3_8b,mistral_7b,qwen_7b
      dataset: math
      selector: uniform,cds_random,cds

# @package _global_
# The selectors on Mercury.
experiment:
  name: table2

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: codellama_7b,codellama_13b,deepseek_coder_6_7b,starcoder2_3b
      dataset: mercury
      selector: uniform,kate,cds

# GSM8K (Cobbe et al. 2021, MIT), which has no difficulty labels. Its answer column holds the solution too.
defaults:
  - custom
  - _self_

name: gsm8k
train: openai/gsm8k
subset: main
solution: answer
answer_after: "####"
answer_type: math
max_new_tokens: 512

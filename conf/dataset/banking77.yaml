# Banking77 (Casanueva et al. 2020, CC BY 4.0): 77 intents, and no difficulty labels.
defaults:
  - custom
  - _self_

_target_: cds.tasks.banking77.Banking77
name: banking77
train: mteb/banking77
question: text
answer: null # label_text on the Hub, and category in the authors' CSV files
answer_type: label
max_new_tokens: 32

defaults:
  - template: worked

_target_: cds.tasks.demo.Demo
name: demo
train_size: 100
test_size: 20
train_split: train
test_split: test
metric: accuracy # or f1, chrf, or the dotted path of your function
max_new_tokens: 96
temperature: 0.0
top_p: 1.0

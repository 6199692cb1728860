defaults:
  - template: worked

_target_: cds.tasks.math.Math
name: math
repository: EleutherAI/hendrycks_math
path: ${datasets.math.path} # a local copy of the repository
train_split: ${datasets.math.train_split}
test_split: test
metric: accuracy # or f1, chrf, or the dotted path of your function
max_new_tokens: 1024
temperature: 0.0
top_p: 1.0

defaults:
  - template: adaptive

_target_: cds.tasks.arc.Arc
name: arc_challenge
url: https://ai2-public-datasets.s3.amazonaws.com/arc/ARC-V1-Feb2018.zip
path: ${datasets.arc_challenge.path} # that zip, or its unpacked directory
cache_dir: ${cache_dir}
train_split: ${datasets.arc_challenge.train_split}
test_split: test
metric: accuracy # or f1, chrf, or the dotted path of your function
max_new_tokens: 256
temperature: 0.0
top_p: 1.0

defaults:
  - template: code

_target_: cds.tasks.mercury.Mercury
name: mercury
repository: Elfsong/Mercury
path: ${datasets.mercury.path} # a local copy of the repository
cache_dir: ${cache_dir}
train_split: ${datasets.mercury.train_split}
test_split: eval
max_new_tokens: 1024
temperature: 0.2
top_p: 0.95
seconds: 10 # of CPU time for all of a task's cases
memory_mb: 1024
isolate: true # false lets programs reach your files and the network: only for use inside a container

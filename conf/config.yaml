defaults:
  - _self_
  - dataset: demo
  - measurer: annotated
  - retriever: similarity
  - selector: cds
  - model: smollm2_135m
  - backend: local
  - experiment: null
  - launcher: null
  - override hydra/help: cds
  - override hydra/job_logging: cds
  - override hydra/hydra_logging: cds

action: evaluate
k: 5
seeds: [0, 1, 2]
order: shuffled
scoring: generation # or likelihood, for choices and labels
max_new_tokens: null # the dataset's, or more for a reasoning model
max_prompt_tokens: null # the context length minus max_new_tokens
limit: null
pool_limit: null
completions: null
repeat: null # a run directory
baseline: null # a selector or a run directory that reports compare with

experiment:
  name: null
  parts: []

# dataset.path and dataset.train_split for each dataset, so that one sweep can cover several.
datasets:
  math: { path: null, train_split: train }
  arc_challenge: { path: null, train_split: train }
  mercury: { path: null, train_split: train }

output_dir: outputs
cache_dir: ${user_cache_dir:}
cpu_kernels: true # false runs models and encoders on torch's own CPU kernels

# Defaults for the presets under model/.
model:
  name: ???
  revision: null
  chat: null # a chat model gets its template, and a base model plain text
  chat_template_kwargs: null # such as {enable_thinking: false}
  reasoning: null # detected. A reasoning model gets a higher default max_new_tokens
  window: null
  dtype: auto
  device: auto
  gpu_kernels: flash # or triton, with compiled layers and CUDA graphs
  trust_remote_code: false
  stand_in: null # supplies the tokenizer of a served model whose name is not a Hub id or directory

wandb:
  mode: auto # online if you are logged in, else offline
  project: ${oc.env:WANDB_PROJECT,cds}
  entity: null
  group: null # the sweep's
  upload_samples: false

# Run directories are named by their content, not by Hydra.
hydra:
  output_subdir: null
  callbacks:
    sweep:
      _target_: cds.cli.sweep.SweepCallback
      on_start: ${on_sweep_start:}
  run:
    dir: .
  sweep:
    dir: ${output_dir}/sweeps/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: .

app_name: cds
header: ""
footer: ""
template: |-
  cds: choose few-shot demonstrations for an LLM, and measure the choice.

  Examples (`cds` takes the same arguments as `python run.py`):
    python run.py                                    the built-in demo
    python run.py dataset=math model=llama3_8b       CDS on MATH
    python run.py -m selector=uniform,kate,cds       compare the selectors
    python run.py dataset=custom dataset.train=FILE  your own CSV, Excel, JSON or Parquet
    python run.py experiment=table1                  a sweep of the paper, then its table
    python run.py action=report                      tables, figures and a page from outputs/
    python run.py model.name=Qwen/Qwen2.5-0.5B       any Hub id or directory
    python run.py backend=server backend.url=URL     generate with vLLM or another server
    python run.py dataset=math action=select         write prompts and count their tokens
    python run.py action=score completions=FILE      grade completions made elsewhere

  Groups (group=option):
  $APP_CONFIG_GROUPS
  Options (key=value):
    action=evaluate|select|score|report   k=5   seeds=[0,1,2]   scoring=generation|likelihood
    order=shuffled|easy_to_hard|hard_to_easy|most_similar_last|as_selected
    max_prompt_tokens=N   repeat=RUN_DIRECTORY
    limit=N   pool_limit=N   max_new_tokens=N   output_dir=outputs   cache_dir=DIR
    baseline=SELECTOR|RUN_DIRECTORY
    dataset.path=DIR   retriever.encoder=ID   model.dtype=auto   model.device=auto
    wandb.mode=auto|offline|disabled   wandb.upload_samples=false   cpu_kernels=true

  `--cfg job` prints every setting, and `--hydra-help` lists Hydra's own flags.

_target_: cds.selection.retrievers.Similarity
name: similarity
encoder: FacebookAI/roberta-large
revision: null
device: auto
cache_dir: ${cache_dir}

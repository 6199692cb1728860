_target_: cds.selection.retrievers.Similarity
name: sentence
vectors: sentence
encoder: sentence-transformers/all-MiniLM-L6-v2
revision: null
device: auto
cache_dir: ${cache_dir}

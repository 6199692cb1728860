_target_: cds.selection.hybrid.Hybrid
name: hybrid
lexical_weight: 0.5 # 1 is BM25, and 0 is retriever=sentence
encoder: sentence-transformers/all-MiniLM-L6-v2
revision: null
device: auto
cache_dir: ${cache_dir}

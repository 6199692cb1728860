_target_: cds.selection.bertscore.BertScore
name: bertscore
layer: -2 # the encoder's hidden states; -1 is its last layer
shortlist: 200 # the search is exact for a pool up to this size
encoder: sentence-transformers/all-MiniLM-L6-v2
revision: null
device: auto
cache_dir: ${cache_dir}

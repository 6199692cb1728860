_target_: cds.selection.answer_aware.retriever.AnswerAware
name: answer_aware
target: answer # or solution: the text whose shape is predicted
encoder: sentence-transformers/all-MiniLM-L6-v2
revision: null
device: auto
cache_dir: ${cache_dir}

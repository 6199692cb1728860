_target_: cds.selection.selectors.TopK
name: uniform
retriever:
  _target_: cds.selection.retrievers.Random

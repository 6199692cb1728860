_target_: cds.selection.selectors.TopK
name: fixed
retriever:
  _target_: cds.selection.retrievers.Fixed

# The same run as selector=cds retriever=random, but it can share a sweep with retriever.encoder=...
_target_: cds.selection.selectors.Curriculum
name: cds_random
measurer: ${measurer}
retriever:
  _target_: cds.selection.retrievers.Random

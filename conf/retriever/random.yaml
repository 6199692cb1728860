_target_: cds.selection.retrievers.Random
name: random

_target_: cds.selection.measurers.Random
name: random
seed: 0

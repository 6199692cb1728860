_target_: cds.selection.bm25.Bm25
name: bm25
k1: 1.5
b: 0.75

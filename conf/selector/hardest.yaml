_target_: cds.selection.selectors.Hardest
name: hardest
measurer: ${measurer}

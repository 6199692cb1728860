_target_: cds.selection.measurers.Steps
name: steps

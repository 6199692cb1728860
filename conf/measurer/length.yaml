_target_: cds.selection.measurers.Length
name: length

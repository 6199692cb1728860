_target_: cds.selection.measurers.Annotated
name: annotated

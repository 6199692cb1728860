_target_: cds.selection.measurers.Loss
name: loss
per_token: false

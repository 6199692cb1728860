_target_: cds.selection.measurers.Complexity
name: complexity

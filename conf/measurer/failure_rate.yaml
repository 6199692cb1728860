_target_: cds.selection.measurers.FailureRate
name: failure_rate
attempts: 4
shots: 2

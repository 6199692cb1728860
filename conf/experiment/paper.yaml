# @package _global_
# Every table and figure: the sweeps of these experiments in turn, and then one report.
experiment:
  name: paper
  parts: [table1, table2, table3, figure1]

hydra:
  mode: MULTIRUN

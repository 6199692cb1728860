# @package _global_
defaults:
  - _self_
  - override /retriever: bertscore

selector:
  _target_: cds.selection.bertscore.Coverage
  name: coverage
  retriever: ${retriever}
  shortlist: 1000 # the search is exact for a pool up to this size

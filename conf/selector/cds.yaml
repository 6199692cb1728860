_target_: cds.selection.selectors.Curriculum
name: cds
measurer: ${measurer}
retriever: ${retriever}

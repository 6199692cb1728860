_target_: cds.selection.local_curriculum.LocalCurriculum
name: cds_local
measurer: ${measurer}
retriever: ${retriever}
neighborhood: 2 # times k

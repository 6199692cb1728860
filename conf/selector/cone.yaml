_target_: cds.selection.cone.Cone
name: cone
retriever: ${retriever}
shortlist: 30

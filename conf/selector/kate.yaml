_target_: cds.selection.selectors.TopK
name: kate
retriever: ${retriever}

_target_: cds.selection.diversity.Diverse
name: mmr
rule: mmr
retriever: ${retriever}
diversity: 0.5 # 0 is KATE by cosine
shortlist: 50

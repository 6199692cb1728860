_target_: cds.selection.diversity.Diverse
name: dpp
rule: dpp
retriever: ${retriever}
diversity: 0.5 # 0 is KATE by cosine
shortlist: 50

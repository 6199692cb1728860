_target_: cds.tasks.template.Template
system: null
instruction: null
question: "### Question: {question}\n### Code Prompt:\n{starter_code}\n### Code Completion:"
response: "\n{solution}"
separator: "\n\n"
answer_header: null
stop: ["\n### Question"]
metadata_fields: [starter_code]

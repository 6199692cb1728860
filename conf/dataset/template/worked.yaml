_target_: cds.tasks.template.Template
system: null
instruction: null
question: "### Question: {question}\n### Solution:"
response: " {solution}\n### Extracted Answer: {answer}"
separator: "\n\n"
answer_header: "### Extracted Answer:"
stop: ["\n### Question"]

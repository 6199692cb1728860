# The worked template where the model writes a solution. Without solutions, or by likelihood, the answer comes at once.
_target_: cds.tasks.template.Template
system: null
instruction: null
question: "### Question: {question}\n### ${if_worked:Solution,Answer}:"
response: " ${if_worked:'{solution}\n### Extracted Answer: ',''}{answer}"
separator: "\n\n"
answer_header: "${if_worked:'### Extracted Answer:',''}"
stop: ["\n### Question"]

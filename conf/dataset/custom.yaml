defaults:
  - template: adaptive

_target_: cds.tasks.custom.task.Custom
name: custom
train: ??? # a file or a Hub id
test: null # a file. Without one, a Hub dataset's test split, or test_fraction of train
test_fraction: 0.3
path: null # a local copy of the Hub dataset that train names
subset: null # of a Hub dataset
sheet: null # of a workbook
encoding: null # of a text file that is not UTF-8, such as cp1252
decimal_separator: null # point or comma, where the numbers leave it ambiguous

# Columns. The last three are found by these names unless you give others, or false.
question: question
answer: answer
solution: null
choices: null
difficulty: null
subject: null
id: null

difficulty_order: null
answer_type: auto # or text, math, label, json, set
answer_after: null # a mark that precedes the answer in its column
answer_is: null # how it names a choice: text, letter, column, from_0, from_1

train_split: train
test_split: test
metric: accuracy # or f1, chrf, or the dotted path of your function
max_new_tokens: 256
temperature: 0.0
top_p: 1.0

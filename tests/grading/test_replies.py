"""Replies in many wordings, with model-labelled verdicts.

Each table has the replies that are correct, those that give another answer, and those that give none.
"""

import pytest

from tests.grading.replies import grade_reply

CHOICES = {"choices": ["Mercury", "Venus", "a gas giant", "Mars", "Both A and B"]}
LABELS = {"labels": ["billing", "card_arrival", "not urgent", "refund", "refund status", "urgent"]}
TOPICS = {"labels": ["arts and crafts", "health", "politics", "sports"]}
SQL = "SELECT name\nFROM users\nWHERE age > 30;"
PYTHON = "for x in xs:\n    total += x\nprint(total)"
JSON = '{"intent": "book", "slots": {"seats": 2, "city": "Oslo"}}'
REORDERED = '{"slots": {"city": "Oslo", "seats": 2.0}, "intent": "book"}'

TABLES = [
    (
        ("choice", "B", CHOICES),
        [
            "My answer is B.",
            "I think the answer is B.",
            "It is not A, so the answer is B.",
            "Since A is not hot enough, the answer is B.",
            "Answer: B\n\nMany people think the answer is C, but that is wrong.",
            "The answer is B.\nIf it had no air, the answer would be A.",
            "I'd go with (B).",
            "I choose option B, Venus.",
            "Option B is correct.",
            "B is the right answer.",
            "**B. Venus**",
            "**B**\n\nA) is wrong, since Mercury has no atmosphere.",
            "(B) Venus\n\nExplanation:\n- (A) Mercury is closer.\n- (D) Mars is colder.",
            "The answer to this question is B: Venus.",
            "The most appropriate option is **(B)**.",
            "## Final Answer\n\nB",
            "<answer>B</answer>",
            "<answer>\nVenus\n</answer>",
            "Mercury is nearer, but has no air.\n\nTherefore, it is Venus.",
            "The hottest planet is Venus.",
            "Venus, because of its greenhouse effect.",
            "Answer: B. Option A is a common mistake.",
            "The answer is B, not A.",
            "The answer is not A. The answer is B.",
            "The answer is B. This answer is based on surface temperatures.",
            "The answer is A. Wait, no, it's B.",
            "Answer: D\nOn second thought, the answer is B.",
            "Sure! Here is my pick:\n\nB",
            "b) Venus",
            "[B]",
            "Antwort: B",
            "答案是B。",
            "$\\text{The answer is } (B)$",
            "[THINK]A? C?[/THINK]B",
            "<|channel|>analysis<|message|>Answer: A<|end|><|start|>assistant<|channel|>final<|message|>B",
            "<think>\n### Question: which?\nAnswer: A\n</think>\nB",
            "B\n\n### Question: Which is red?\n### Answer: D",
            "The correct answer is B (Venus). Let me know if you need more!",
        ],
        [
            "A gas giant.",
            "(E) Both A and B",
            "Both A and B",
            "The answer is B. Scratch that: the answer is D.",
            "Many say B, but the correct answer is (D).",
            "Not B but D.\nAnswer: D",
        ],
        [
            "B/D",
            "I don't think the answer is B.",
            "I doubt that the answer is B.",
            "Suppose the answer is B.",
            "Some say the answer is B.",
            "Some say it is Venus.",
            "Maybe the answer is B.",
            "At first I thought the answer is B.",
            "If it had air, the answer would be B.",
            "The answer is B, but that is wrong.",
            "(B), (D)",
            "B, or possibly D",
            "Either B or D.",
            "The answer is B or D.",
            "The answer is (B) and (D).",
            "Answer: B\nFinal answer: B or D",
            "\\boxed{B} or \\boxed{D}",
            "\\boxed{B} or D.",
            "The answer is D or \\boxed{B}.",
            "It is not B.",
            "B is incorrect.",
            "B?",
            "It might be B.",
            "If the answer is B, then the sky is yellow.",
            "(B) Mars",
            "A) Mercury\nB) Venus",
            "B) Venus\nC) a gas giant\nD) Mars",
            "B. D is also correct.",
            "Venus flytraps are plants.",
            "<think>The answer is B.",
            "<think>Hm.</think>",
            "I don't know, B?",
        ],
    ),
    (
        ("label", "refund status", LABELS),
        [
            "Refund Status",
            "refund_status",
            "`refund status`",
            "Intent: refund status",
            "**Category:** refund status",
            'The label is "refund status".',
            "This message should be classified as **refund status**.",
            "I would classify this as refund status, since they ask where the money is.",
            "refund status\n\nThe customer is not asking about billing.",
            "Refund status (not billing)",
            "refund status, because the refund was already granted",
            "- refund status",
            "They mention a bill, but want their money.\nSo it is refund status.",
            "\\boxed{\\text{refund status}}",
            "```text\nrefund status\n```",
            "<thinking>billing?</thinking>\nrefund status",
            "ｒｅｆｕｎｄ ｓｔａｔｕｓ",
        ],
        ["refund", "Card arrival.", "It is billing, not refund status.", "not urgent"],
        [
            "refund status, billing",
            "refund status / billing",
            "refund status (or maybe billing)",
            "refund status. Billing.",
            "refund status, but it could be billing",
            "refund status\nbilling",
            "Not refund status.",
            "This isn't refund status.",
            "Perhaps it is refund status.",
            "refund statuses",
            "refund_status_check",
            "The labels are billing, refund and refund status.",
            "Refund status pages are slow today.",
        ],
    ),
    (
        ("math", "1440", {}),
        [
            "1,440",
            "1 440 minutes",
            "1440 min.",
            "€1440",
            "1.44e3",
            "1.44 × 10³",
            "१४४०",
            "**1440** minutes",
            "There are 1,440 minutes in a day.",
            "A day has 24 hours.\nSo a day has **1440 minutes**.",
            "24 hours pass. Each has 60 minutes. That makes 1440 minutes.",
            "The product of 24 and 60 is 1440.",
            "24 × 60 = 1440",
            "Total: 24 * 60 = 1440 minutes",
            "Multiply:\n\\[\n24 \\times 60 = 1440\n\\]",
            "n = 24 \\cdot 60 = 1440",
            "1440\n\nA day has 24 hours of 60 minutes.",
            "1440, because 24 * 60 = 1440",
            "The answer is 1440 (that is, 24 hours).",
            "Final Answer: The final answer is $1440$. I hope it is correct.",
            "So the answer is \\(1440\\).",
            "**Final answer:** $$1440$$",
            "#### Step 1: hours\n24 hours\n#### Step 2: minutes\n\\boxed{1440}",
            "\\boxed{1440}. Note that the answer is 60 times the hours.",
            "\\boxed{144}\nI was wrong. The answer is 1440.",
            "\\boxed{1440} or \\boxed{24 \\cdot 60}",
            "```python\nprint(24 * 60)\nx = 1\n```\nThe answer is 1440.",
            "It has 1440 minutes. Hope this helps!",
            "答案：1440分钟",
        ],
        [
            "1440 thousand",
            "1440万",
            "-1440",
            "1440x",
            "It is > 1440.",
            "Answer: 1440, as well as 60",
            "1440²",
            "24 + 60 = 1440",
            "2x = 1440",
            "The answer is 1440. Wait, no, the answer is 86400.",
            "1440 minutes pass in a day.\n1440 * 60 = 86400\nSo there are 86400 seconds.",
            "\\boxed{1440} and \\boxed{60}",
        ],
        [
            "1440 or 1400",
            "The answer is 1440 or maybe 1400.",
            "The answer is 1400 or \\boxed{1440}.",
            "It is not 1440.",
            "The answer is at least 1440.",
            "There are more than 1440 minutes.",
            "Is it 1440?",
            "Suppose the answer is 1440.",
            "Some people claim it is 1440.",
            "The answer is the cube of $1440$.",
            "Answer: the square root of 1440",
            "It could be 1440.",
            "<think>\\boxed{1440}",
            "I cannot determine that.",
        ],
    ),
    (
        ("text", "ls -R .", {}),
        [
            "`ls -R .`",
            "```bash\nls -R .\n```",
            "Here is the command:\nls -R .",
            "To list everything, run `ls -R .`.",
            "Use this:\n```sh\nls -R .\n```\nExample output:\n```sh\na.txt\n```",
            "Draft:\n```sh\nls\n```\nThat is not recursive. Corrected:\n```sh\nls -R .\n```",
            "**Answer:** `ls -R .`",
            "ls -R .\n\nAlternatively, use this:\n\n```bash\nfind",
            "ls -R .\n\nThis lists all files.",
            "<think>ls -r?</think>\nls -R .",
        ],
        ["ls -r .", "ls -R", "ls -R ..", "ls -R *", "echo `ls -R .`"],
        ["<think>ls -R .", "Answer: `ls -R .` or `find .`"],
    ),
    (
        ("text", "Côte d'Ivoire", {}),
        [
            "Co\u0302te d’Ivoire",
            "«Côte d'Ivoire»",
            "The country is **Côte d'Ivoire**.",
            "The answer is Côte d'Ivoire, which borders Ghana.",
            "Côte d'Ivoire\n\nThe answer is based on cocoa exports.",
            "\\boxed{\\text{Côte d'Ivoire}}",
        ],
        ["Cote d'Ivoire", "Côte d'Ivoire or Ghana", "Not Côte d'Ivoire"],
        ["The answer is Côte d'Ivoire, or maybe Ghana."],
    ),
    (
        ("text", SQL, {"multiline": True}),
        [
            f" {SQL}",
            f"{SQL}\n\n### Question: next",
            f"Here is the query:\n\n{SQL}",
            f"```sql\n{SQL}\n```\nIt filters by age.",
            f"### Answer:\n{SQL}",
            f"The answer is:\n```\n{SQL}\n```",
            "select name from users where age > 30;",
        ],
        ["SELECT name", "SELECT name\nFROM users", f"{SQL}\nDROP TABLE users;"],
        [f"<think>\n{SQL}"],
    ),
    (
        ("text", PYTHON, {"multiline": True}),
        [f" {PYTHON}", f"```python\n{PYTHON.replace('    ', '  ')}\n```"],
        [PYTHON.replace("\nprint", "\n    print")],
        [],
    ),
    (
        ("json", JSON, {}),
        [
            REORDERED,
            f"```json\n{REORDERED}\n```",
            f"`{JSON}`",
            f"Sure, the result is {JSON}. See [1].",
            JSON.replace(", ", ",\n  "),
            f'{JSON}\n\nA slot looks like {{"seats": 1}}.',
            f'First {{"intent": "x"}}, but the final one is {JSON}',
            f'<think>{{"intent": "x"}}</think>{JSON}',
        ],
        [JSON.replace("2", '"2"'), JSON.replace("Oslo", "oslo"), '{"intent": "book"}', f"[{JSON}]"],
        [
            JSON[:-1],
            JSON.replace('"', "'"),
            f'{{"intent": "x"}} or {JSON}',
            f'{JSON}\n{{"intent": "x"}}',
            JSON.replace('{"intent"', '{"intent": "x", "intent"'),
            "Book two seats.",
        ],
    ),
    (
        ("set", "sports, arts and crafts", TOPICS),
        [
            "arts and crafts, sports",
            '["Sports", "arts and crafts"]',
            "{sports; arts and crafts}",
            "- sports\n- arts and crafts",
            "1. **sports**: it is a match\n2. **arts and crafts**: they knit",
            "The topics are sports, arts and crafts.",
            "Labels: sports | arts and crafts",
            "sports, arts and crafts\n\nThere is nothing about health.",
            "sports, arts and crafts, sports",
        ],
        [
            "sports",
            "sports and health",
            "sports, arts and crafts, health",
            "sports, knitting",
            "none",
        ],
        ["sports or arts and crafts", "sports, arts and crafts, maybe health", "I don't know"],
    ),
]
CASES = [
    pytest.param(*task, reply, outcome, id=f"{task[0]}-{reply[:40]}")
    for task, *groups in TABLES
    for outcome, replies in zip(("correct", "incorrect", "unparsed"), groups, strict=True)
    for reply in replies
]


@pytest.mark.parametrize(("answer_type", "gold", "metadata", "reply", "expected"), CASES)
def test_reply_gets_its_verdict(answer_type, gold, metadata, reply, expected):
    score = grade_reply(answer_type, gold, reply, **metadata)
    outcome = "correct" if score.correct else "incorrect" if score.prediction else "unparsed"
    assert outcome == expected, score.prediction


@pytest.mark.parametrize(
    ("answer_type", "answers", "reply", "metadata"),
    [
        ("text", ["ls -l", "ll"], "ll", {}),
        ("math", ["2", "-2"], "-2.0", {}),
        ("choice", ["A", "D"], "Mars", CHOICES),
        ("label", ["billing", "refund"], "Refund", LABELS),
        ("json", ["[1]", "[2]"], "[2]", {}),
    ],
)
def test_any_accepted_answer_is_correct(answer_type, answers, reply, metadata):
    assert not grade_reply(answer_type, answers[0], reply, **metadata).correct
    assert grade_reply(answer_type, answers[0], reply, accepted_answers=answers, **metadata).correct


@pytest.mark.parametrize("gold", ["The answer is 42", "```\ncode\n```", "*", "Answer: no"])
def test_a_gold_text_that_looks_like_markup_matches_itself(gold):
    assert grade_reply("text", gold, f" {gold}", multiline="\n" in gold).correct

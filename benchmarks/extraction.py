"""CPU time of grading replies of 0.1 MB and 1 MB. A ratio near 10 is linear.

python -m benchmarks.extraction
"""

import time

from cds.grading.grader import AnswerGrader
from cds.types import Example, Stop

REPEATED_UNITS = [
    *(" ", "\n", "a", "1,", "{", '{"a": [', '"', "*", "`", "$", "\\", "(A) "),
    *("\\boxed{", "\\boxed{1} or ", "```\n", "<think>", "</think>", "\\[", "Answer: "),
    *("The answer is ", "### Extracted Answer: ", "Wait, no. ", "So it is spam.\n"),
]
METADATA = {"choices": ["ham", "spam"], "labels": ["ham", "spam"]}


def measure_seconds(grader: AnswerGrader, example: Example, reply: str) -> float:
    start = time.process_time()
    grader.score_completion(example, reply)
    return time.process_time() - start


def main() -> None:
    grader = AnswerGrader(Stop(("\n### Question",), "### Extracted Answer:"), "auto", "accuracy")
    for answer_type in ("math", "choice", "label", "text", "json", "set"):
        example = Example("id", "question", "", "1", {"answer_type": answer_type, **METADATA})
        timings = []
        for unit in REPEATED_UNITS:
            replies = ("x " + unit * (size // len(unit)) for size in (10**5, 10**6))
            small, large = (measure_seconds(grader, example, reply) for reply in replies)
            timings.append((large, large / small, unit))
        seconds, ratio, unit = max(timings)
        print(
            f"{answer_type}: slowest {unit!r}, {seconds:.2f} s at 1 MB, ratio {ratio:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()

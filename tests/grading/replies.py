"""Grade one reply as `dataset=custom` does with its default templates."""

from functools import cache

from cds.grading.grader import AnswerGrader
from cds.types import Example, Stop


@cache
def get_grader(has_solutions, metric):
    header = "### Extracted Answer:" if has_solutions else ""
    return AnswerGrader(Stop(("\n### Question",), header), "auto", metric)


def grade_reply(answer_type, gold, reply, has_solutions=False, metric="accuracy", **metadata):
    example = Example("id", "question", "", gold, {"answer_type": answer_type, **metadata})
    return get_grader(has_solutions, metric).score_completion(example, reply)

"""A stored run names its classes by `_target_`, and `repeat=` imports them from there."""

import re
from pkgutil import resolve_name

import pytest

from tests.helpers import ROOT

STORED_TARGETS = [
    "cds.generation.local.Local",
    "cds.generation.server.Server",
    "cds.selection.answer_aware.retriever.AnswerAware",
    "cds.selection.bertscore.BertScore",
    "cds.selection.bertscore.Coverage",
    "cds.selection.bm25.Bm25",
    "cds.selection.cached_prefix.CachedPrefix",
    "cds.selection.cone.Cone",
    "cds.selection.diversity.Diverse",
    "cds.selection.hybrid.Hybrid",
    "cds.selection.local_curriculum.LocalCurriculum",
    "cds.selection.measurers.Annotated",
    "cds.selection.measurers.Complexity",
    "cds.selection.measurers.FailureRate",
    "cds.selection.measurers.Length",
    "cds.selection.measurers.Loss",
    "cds.selection.measurers.Random",
    "cds.selection.measurers.Steps",
    "cds.selection.retrievers.Fixed",
    "cds.selection.retrievers.Random",
    "cds.selection.retrievers.Similarity",
    "cds.selection.selectors.Curriculum",
    "cds.selection.selectors.Hardest",
    "cds.selection.selectors.TopK",
    "cds.tasks.arc.Arc",
    "cds.tasks.banking77.Banking77",
    "cds.tasks.custom.task.Custom",
    "cds.tasks.demo.Demo",
    "cds.tasks.math.Math",
    "cds.tasks.mercury.Mercury",
    "cds.tasks.template.Template",
]


@pytest.mark.parametrize("target", STORED_TARGETS)
def test_a_stored_target_is_a_class(target):
    assert isinstance(resolve_name(target), type)


def test_every_target_of_a_config_group_is_listed():
    texts = [path.read_text() for path in (ROOT / "conf").glob("*/**/*.yaml")]
    targets = {target for text in texts for target in re.findall(r"_target_: (cds\.\S+)", text)}
    assert targets and targets <= set(STORED_TARGETS)

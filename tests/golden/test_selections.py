"""Prompts, and so stored completions, are reproduced only while these seeded selections stay the same."""

import json
from pathlib import Path

import pytest

from tests.helpers import read_lines

EXPECTED = json.loads(Path(__file__).with_name("selections.json").read_text())


@pytest.mark.parametrize("overrides", EXPECTED)
def test_a_seeded_selection_is_that_of_format_1(cds, overrides):
    cds.run("action=select", "k=3", "seeds=[0,7]", "limit=2", "pool_limit=40", *overrides.split())
    [path] = cds.output_dir.glob("*/prompts.jsonl")
    selections = [" ".join([line["id"], *line["demonstrations"]]) for line in read_lines(path)]
    assert selections == EXPECTED[overrides]

"""Overrides as a user types them, after the shell has removed its own quotes."""

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from cds.cli.overrides import escape_override
from tests.helpers import read_lines
from tests.tasks.files import write_csv

ROWS = [["Größe", "answer"], ["q", "a"]]
SELECT = ["action=select", "k=0", "seeds=0", "dataset=custom", "dataset.question=[Größe]"]


def resolve_override(argument):
    """Returns the values that the override's jobs see."""
    override = OverridesParser.create().parse_override(escape_override(argument))
    values = list(override.sweep_iterator()) if override.is_sweep_override() else [override.value()]
    values = [getattr(value, "text", value) for value in values]
    return OmegaConf.to_container(OmegaConf.create({"k": 5, "jobs": values}), resolve=True)["jobs"]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("k=1,2", [1, 2]),
        ("seeds=[0, 1]", [[0, 1]]),
        ("output_dir=runs/${k}", ["runs/5"]),
        ("dataset.train=für.csv,b (1).csv", ["für.csv", "b (1).csv"]),
        ("dataset.question=[Text, Größe (cm)]", [["Text", "Größe (cm)"]]),
        (r"dataset.train=C:\new.csv", [r"C:\new.csv"]),
        (r"dataset.template.separator=\n---\n", ["\n---\n"]),
        (r"dataset.template.stop=[\nQ:,END]", [["\nQ:", "END"]]),
        (r"dataset.template.stop=['\n', 'END']", [["\n", "END"]]),
        (r"dataset.template.question='Q: {question}\nA:'", ["Q: {question}\nA:"]),
        (r"dataset.template.question={question}\nnext:", ["{question}\nnext:"]),
        ("dataset.template.question=[INST] {question} [/INST]", ["[INST] {question} [/INST]"]),
        (r"dataset.template.instruction=If $\nu \neq 0$ print \\n", [r"If $\nu \neq 0$ print \n"]),
        ("dataset.template.instruction=Answer yes, or no", ["Answer yes, or no"]),
        ("dataset.template.instruction=Think,Answer", ["Think", "Answer"]),
        ("dataset.template.instruction=Give (x,y). Don't guess", ["Give (x,y). Don't guess"]),
        ("dataset.template.instruction='Find ${k}$ in ${HOME'", ["Find ${k}$ in ${HOME"]),
        (r"dataset.template.instruction='Use \${k}'", ["Use ${k}"]),
        ("dataset.answer_after=####", ["####"]),
    ],
)
def test_an_override_has_its_typed_value(argument, expected):
    assert resolve_override(argument) == expected


@given(st.text("ab ü(),'\"=#${}[]:"))
def test_an_unquoted_instruction_stays_text(text):
    assert resolve_override(f"dataset.template.instruction=Sag's {text}") == [f"Sag's {text}"]


@pytest.mark.parametrize("name", ["Fragen_für.csv", "questions (1).csv", "a, b.csv", "${k}.csv"])
@pytest.mark.parametrize("mode", [[], ["-m"]])
def test_a_file_name_and_a_template_work_as_typed(cds, tmp_path, name, mode):
    write_csv(tmp_path / name, ROWS)
    instruction = r"dataset.template.instruction=Find ${k}.\nBe brief."
    [run] = cds(*SELECT, *mode, f"dataset.train={name}", instruction)
    [line] = read_lines(run.directory / "prompts.jsonl")
    assert line["prompt"] == "Find ${k}.\nBe brief.\n\n### Question: q\n### Answer:"
    assert cds(*run.record.overrides) == []


@pytest.mark.parametrize("name", ["${year}.csv", "'${year.csv'", "${a:b}.csv"])
def test_an_interpolation_error_shows_the_escape(cds, name):
    assert r"write `\${`" in cds.get_error(*SELECT, f"dataset.train={name}")

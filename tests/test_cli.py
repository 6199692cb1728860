import os
import subprocess
import sys

import pytest
from safetensors.torch import load_file, save_file
from transformers import PreTrainedModel

from cds.generation.local import Local
from tests import tiny
from tests.helpers import ROOT, get_closed_url, read_lines, serve_http, write_lines
from tests.tasks.files import write_arc, write_math


@pytest.fixture
def weight_loads(monkeypatch):
    """The class of each model or encoder whose weights transformers loads."""
    class_names, from_pretrained = [], PreTrainedModel.from_pretrained.__func__

    def record_load(model_class, *arguments, **options):
        class_names.append(model_class.__name__)
        return from_pretrained(model_class, *arguments, **options)

    monkeypatch.setattr(PreTrainedModel, "from_pretrained", classmethod(record_load))
    return class_names


def test_a_run_directory_holds_the_whole_job(cds, capsys):
    [run] = cds("limit=5")
    samples, record = read_lines(run.directory / "samples.jsonl"), run.record
    assert (record.format, record.status, record.config["k"]) == (2, "complete", 5)
    assert record.identity.model.dtype == "float32" and record.identity.encoder.revision
    assert [sample["seed"] for sample in samples] == [0] * 5 + [1] * 5 + [2] * 5
    levels = {
        line["id"]: line["metadata"]["difficulty"]
        for line in read_lines(run.directory / "examples.jsonl")
    }
    for sample in samples:
        assert sorted(levels[name] for name in sample["demonstrations"]) == [1, 2, 3, 4, 5]
        assert {"completion", "prediction", "correct"} < sample.keys()
    output = capsys.readouterr().out
    unparsed_count = sum(sample["prediction"] is None for sample in samples)
    assert unparsed_count and f"Of 15 answers: {unparsed_count} unparsed" in output
    assert output.endswith(f"Run directory: {run.directory}\n")


@pytest.mark.parametrize(("dataset", "write"), [("math", write_math), ("arc_challenge", write_arc)])
def test_a_sweep_over_selectors(cds, tmp_path, dataset, write):
    runs = cds(
        "-m",
        f"dataset={dataset}",
        f"dataset.path={write(tmp_path / 'data')}",
        "selector=uniform,kate,cds",
    )
    assert [(run.record.labels["selector"], run.record.metrics.samples) for run in runs] == [
        ("cds", 9),
        ("kate", 9),
        ("uniform", 9),
    ]


def test_a_smaller_limit_or_fewer_seeds_change_no_sample(cds):
    [larger], [smaller] = cds("limit=6"), cds("limit=2", "seeds=1")
    assert all(
        sample in read_lines(larger.directory / "samples.jsonl")
        for sample in read_lines(smaller.directory / "samples.jsonl")
    )


def test_a_run_is_identified_by_what_affects_it(cds, tmp_path):
    assert len(cds("selector=uniform")) == 1
    assert cds("selector=uniform", "retriever=random", "wandb.project=other") == []
    assert cds("selector=kate", "retriever=random") == []
    other = tiny.save_model(tmp_path / "tiny", seed=1)
    changes = [
        "k=2",
        "max_new_tokens=5",
        "order=easy_to_hard",
        "dataset.temperature=0.5",
        "dataset.train_size=90",
    ]
    for change in [
        *changes,
        "model.dtype=bfloat16",
        f"model.name={other}",
        "dataset.template.stop=END",
    ]:
        assert len(cds("selector=uniform", change)) == 1, change


def test_zero_shot_needs_no_encoder(cds):
    [run] = cds("k=0", "retriever.encoder=/absent")
    assert [sample["demonstrations"] for sample in read_lines(run.directory / "samples.jsonl")] == [
        []
    ] * 9


def test_lost_demonstrations_are_counted(cds, capsys):
    [run] = cds("model.window=250")
    samples = read_lines(run.directory / "samples.jsonl")
    assert all(
        len(s["demonstrations"]) + len(s["dropped"]) == 5 and s["prompt_tokens"] <= 244
        for s in samples
    )
    assert (
        f"9 prompts dropped {sum(len(s['dropped']) for s in samples)} demonstrations"
        in capsys.readouterr().out
    )


def test_a_failed_job_is_never_taken_for_finished(cds, monkeypatch):
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(Local, "generate", lambda *_: 1 / 0)
        cds()
    assert [run.record.status for run in cds.read_runs()] == ["failed"]
    cds()
    assert [run.record.status for run in cds.read_runs()] == ["complete"]


def test_select_needs_no_weights_and_score_grades_what_was_made_elsewhere(cds, tmp_path):
    weightless = tiny.save_model(tmp_path / "weightless")
    (weightless / "model.safetensors").unlink()
    [selected] = cds("action=select", f"model.name={weightless}", "limit=4")
    lines = read_lines(selected.directory / "prompts.jsonl")
    assert selected.record.metrics.prompt_tokens == sum(
        len(tiny.tokenizer().encode(x["prompt"])) for x in lines
    )

    answers = {
        line["id"]: line["answer"] for line in read_lines(selected.directory / "examples.jsonl")
    }
    for index, line in enumerate(lines):
        answer = answers[line["id"]] if index < 6 else "-1"
        line["completion"] = (
            f" So.\n### Extracted Answer: {answer}\n\n### Question: x\n### Extracted Answer: 0"
        )
    [scored] = cds(
        "action=score", f"completions={write_lines(selected.directory / 'prompts.jsonl', lines)}"
    )
    assert scored.metrics.scores["accuracy"].per_seed == {"0": 100, "1": 50, "2": 0}

    cds("action=select", f"model.name={weightless}", "limit=4")
    assert read_lines(selected.directory / "prompts.jsonl") == lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("limt=3", "There is no option limt"),
        ("+limt=3", "There is no option limt"),
        ("+dataset.size=3", "There is no option dataset.size"),
        ("+model.size=3", "There is no option model.size"),
        ("+model.cpu_kernels=false", "Use cpu_kernels"),
        ("model.dtype=int8", "model.dtype=int8 is not valid"),
        ("selector=best", "Choose one of: cached_prefix, cds"),
        ("k=five", "k=five is not valid"),
        ("k=-1", "k=-1 is not valid"),
        ("k='5", "Cannot parse the command line"),
        ("seeds=[1,1]", "list each once"),
        ("order=random", "'shuffled'"),
        ("pool_limit=3", "Decrease k or increase pool_limit"),
        ("max_new_tokens=1024", "Decrease max_new_tokens"),
        ("model.window=9999", "model.window=9999 exceeds the context length"),
        ("model.chat=true", "no chat template"),
        ("model.device=cuda:99", "model.device=auto"),
        ("model.name=/absent/directory", "Check model.name"),
        ("dataset=math dataset.path=absent", "Set dataset.path"),
        ("dataset=arc_challenge dataset.path=absent", "Set dataset.path"),
        ("dataset.test_split=dev", "Use train or test"),
        ("backend=server", "backend.url is not set"),
        ("backend=server backend.url=localhost", "backend.url=localhost is not valid"),
        ("action=score", "completions=FILE"),
        ("action=score completions=absent.jsonl", "Cannot read absent.jsonl"),
        ("scoring=likelihood", "needs choices or labels"),
        ("selector=mmr retriever=bm25", "Use retriever=similarity"),
        ("order=most_similar_last retriever=random", "such as retriever=similarity"),
        ("dataset=custom", "dataset.train is not set"),
        ("dataset=custom dataset.train=absent.csv", "Cannot read absent.csv"),
        ("dataset=custom dataset.train=a.csv +dataset.anser=x", "There is no option dataset.anser"),
        ("completions=answers.jsonl", "action=score"),
    ],
)
def test_bad_input_names_its_cause_before_any_weights_load(cds, weight_loads, arguments, message):
    error_message = cds.get_error(*arguments.split())
    assert message in error_message and len(error_message) < 400
    assert not weight_loads and not cds.read_runs() and not cds.defaults["cache_dir"].exists()


def test_a_job_loads_the_weights_that_it_needs_and_no_others(cds, weight_loads):
    cds("action=select")
    assert weight_loads == ["RobertaModel"]
    cds()
    cds()
    assert weight_loads == ["RobertaModel", "LlamaForCausalLM"]


@pytest.mark.parametrize(
    "setting",
    [
        "backend.url=http://user:secret@127.0.0.1/v1",
        "+backend.api_key=secret",
        "backend.url=${oc.env:URL}",
    ],
)
def test_a_secret_in_a_setting_is_rejected_and_not_written(cds, monkeypatch, setting):
    monkeypatch.setenv("URL", f"{get_closed_url()}/v1?api-key=secret")
    arguments = [
        "backend=server",
        *([] if "url" in setting else [f"backend.url={get_closed_url()}"]),
        setting,
    ]
    message = cds.get_error(*arguments)
    assert "password or key" in message and "secret" not in message and not cds.output_dir.exists()


def test_a_warning_from_a_users_code_is_shown():
    script = "import warnings; from cds.cli.library_output import configure_library_output as configure; configure()\n"
    script += "warnings.warn('mine'); warnings.warn('Workbook contains no default style, apply the default')"
    stderr = run_python(["-c", script]).stderr
    assert "UserWarning: mine" in stderr and "UserWarning: Workbook" not in stderr


def test_a_checkpoint_with_missing_weights_is_not_filled_in_at_random(cds, tmp_path):
    path = tiny.save_model(tmp_path / "gaps") / "model.safetensors"
    save_file({name: w for name, w in load_file(path).items() if "lm_head" not in name}, path)
    assert "lacks 1 of the weights" in cds.get_error(f"model.name={path.parent}")


def run_python(arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, cwd=ROOT
    )


def test_trouble_with_the_hub_is_explained(cds, tmp_path):
    def hub(request):
        return (
            403 if "gated" in request.path else 404,
            {"X-Error-Code": request.path.split("/")[-5]},
            b"",
        )

    script = "import sys; from cds.runtime.checkpoints import locate_checkpoint\nfor name in sys.argv[1:]:\n"
    script += "    try: locate_checkpoint(name, None, 'model.name')\n    except Exception as error: print(error)"
    home = {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_TOKEN": ""}
    with serve_http(hub) as url:
        output = run_python(
            ["-c", script, "GatedRepo/gated", "RepoNotFound/absent"], HF_ENDPOINT=url, **home
        )
    gated, absent = output.stdout.splitlines()
    assert (
        "is gated. Request access" in gated and "neither a directory nor a Hub repository" in absent
    )

    offline = run_python(
        ["run.py", *cds.build_arguments("dataset=math")], HF_ENDPOINT=get_closed_url(), **home
    )
    assert (offline.returncode, offline.stderr.count("\n")) == (1, 1)
    assert "Check the network" in offline.stderr and "dataset.path" in offline.stderr


def test_the_whole_config_can_be_printed_resolved(cds, capsys):
    cds.run("--cfg=all", "--resolve")
    stdout = capsys.readouterr().out
    assert "cpu_kernels: true" in stdout and "on_start: null" in stdout


def test_help_lists_the_groups_without_importing_anything_heavy():
    output = run_python(["-X", "importtime", "run.py", "--help"])
    assert "selector: cached_prefix, cds" in output.stdout and "llama3_8b" in output.stdout
    assert not {"torch", "transformers", "wandb"} & {
        line.split()[-1] for line in output.stderr.splitlines()
    }

import gc
import logging
import os

import pytest
from hypothesis import settings

from cds import cli
from cds.grading import grader
from cds.grading.math.grader import MathGrader
from cds.runs.directory import Run
from tests import tiny

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def _freeze_heap():
    """Loading a model collects garbage, which would scan all of torch and transformers each time."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(autouse=True, scope="session")
def _share_math_worker():
    """Each job would start its own, and import sympy again."""
    math_grader = MathGrader()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grader, "MathGrader", lambda: math_grader)
        yield


@pytest.fixture(autouse=True)
def _remove_credentials(monkeypatch, tmp_path_factory):
    """No test may use the developer's keys."""
    for name in [name for name in os.environ if name.startswith(("WANDB_", "OPENAI_"))]:
        monkeypatch.delenv(name)
    scratch = tmp_path_factory.getbasetemp()
    monkeypatch.setenv("NETRC", str(scratch / "netrc"))
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(scratch / "wandb"))


@pytest.fixture(scope="session")
def model_directory(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def encoder_directory(tmp_path_factory):
    return tiny.save_encoder(tmp_path_factory.mktemp("encoders") / "tiny")


class CommandLine:
    """Runs the real entry point in this process, on tiny models unless an argument says otherwise."""

    def __init__(self, defaults):
        self.defaults, self.output_dir = defaults, defaults["output_dir"]

    def build_arguments(self, *arguments):
        given = {argument.partition("=")[0] for argument in arguments}
        if any(
            argument.startswith("retriever=") and argument != "retriever=similarity"
            for argument in arguments
        ):
            given.add("retriever.encoder")
        return [
            *arguments,
            *(f"{key}={value}" for key, value in self.defaults.items() if key not in given),
        ]

    def __call__(self, *arguments):
        """The runs that the command added."""
        before = {run.directory for run in self.read_runs()}
        self.run(*arguments)
        return [run for run in self.read_runs() if run.directory not in before]

    def run(self, *arguments):
        cli.main(self.build_arguments(*arguments))

    def get_error(self, *arguments):
        with pytest.raises(SystemExit) as stopped:
            self(*arguments)
        assert stopped.value.code.startswith("Error: ")
        return stopped.value.code

    def read_runs(self):
        return [Run.read(path.parent) for path in sorted(self.output_dir.glob("*/run.json"))]


@pytest.fixture
def cds(tmp_path, monkeypatch, model_directory, encoder_directory):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "0")
    defaults = {
        "model.name": model_directory,
        "retriever.encoder": encoder_directory,
        "output_dir": tmp_path / "outputs",
        "cache_dir": tmp_path / "cache",
        "wandb.mode": "disabled",
        "limit": 3,
        "max_new_tokens": 6,
    }
    handlers = logging.root.handlers[:]
    yield CommandLine(defaults)
    logging.root.handlers[:] = handlers

import pickle
import subprocess
import sys

import pytest
from pydantic import TypeAdapter, ValidationError

from cds.generation.model import Model


@pytest.mark.parametrize(
    "settings",
    [{"name": ""}, {"window": 0}, {"window": True}, {"dtype": "int8"}, {"chat": 3}, {"size": 7}],
)
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(ValidationError) as error_info:
        Model(**{"name": "org/model"} | settings)
    assert error_info.value.errors()[0]["loc"] == tuple(settings)


def test_a_numeric_revision_from_yaml_becomes_a_string():
    model = TypeAdapter(Model).validate_python({"name": "org/model", "revision": 1234567})
    assert model == Model("org/model", revision="1234567")


def test_pickling_keeps_the_checkpoint_and_omits_the_tokenizer(model_directory):
    model = Model(str(model_directory), cpu_kernels=False)
    expected_tokens = model.tokenizer.encode("A pond")
    copy = pickle.loads(pickle.dumps(model))
    assert copy == model
    assert vars(copy)["checkpoint"] == model.checkpoint and "tokenizer" not in vars(copy)
    assert copy.tokenizer.encode("A pond") == expected_tokens


def test_constructors_import_no_heavy_library():
    program = """
import sys
from cds.generation.model import Model
from cds.generation.server import Server
from cds.selection import bm25, measurers, retrievers

Server(Model("org/model"), "http://127.0.0.1/v1")
retrievers.Similarity("org/encoder", "cache"), bm25.Bm25(), measurers.Annotated()
print(sorted({"bm25s", "openai", "scipy", "torch", "transformers"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"

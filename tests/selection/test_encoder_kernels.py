import numpy as np
import pytest
import torch

from cds.runtime.cpu_kernels.layers import PackedLinear
from cds.runtime.cpu_kernels.support import supports_cpu_kernels
from cds.selection.bm25 import Bm25
from cds.selection.demonstrations import Strategy
from cds.selection.diversity import Diverse
from cds.selection.measurers import Length
from cds.selection.order import MostSimilarLast
from cds.selection.retrievers import Random, Similarity
from cds.selection.selectors import Curriculum, TopK
from cds.types import Example

pytestmark = pytest.mark.skipif(
    not supports_cpu_kernels(torch.device("cpu"), torch.float32),
    reason="needs an x86 CPU and OpenMP",
)
TEXTS = ["A pond has 3 ducks.", "How many?", "It sells 4 hats and buys 2 more."]
EXAMPLES = [Example(str(index), text, text, "1") for index, text in enumerate(TEXTS)]
PACKED_FORWARD = PackedLinear.forward


@pytest.fixture(params=["cls", "sentence"])
def create_retriever(request, encoder_directory, tmp_path):
    is_cls = request.param == "cls"
    encoder = str(encoder_directory) if is_cls else "sentence-transformers/all-MiniLM-L6-v2"
    return lambda cache_name, **options: Similarity(
        encoder, tmp_path / cache_name, device="cpu", vectors=request.param, **options
    )


def raise_error(layer, hidden_states):
    raise RuntimeError("illegal instruction")


def add_bias(layer, hidden_states):
    output = PACKED_FORWARD(layer, hidden_states)
    output[..., 0] += 0.01
    return output


def return_nan(layer, hidden_states):
    return PACKED_FORWARD(layer, hidden_states) * torch.nan


def test_verified_kernels_are_used(create_retriever, monkeypatch, caplog):
    retriever = create_retriever("cache")
    retriever.embed_examples(EXAMPLES[:1])
    assert retriever.encoder_kernels == "numba"
    assert "falls back" not in caplog.text
    monkeypatch.setattr(PackedLinear, "forward", raise_error)
    with pytest.raises(RuntimeError, match="illegal instruction"):
        retriever.embed_examples(EXAMPLES)


@pytest.mark.parametrize(
    ("create_retriever", "faulty_forward", "reason"),
    [
        ("cls", raise_error, "illegal instruction"),
        ("cls", add_bias, "relative error"),
        ("cls", return_nan, "is nan"),
        ("sentence", add_bias, "relative error"),
    ],
    indirect=["create_retriever"],
)
def test_faulty_kernels_fall_back_to_torch(
    create_retriever,
    faulty_forward,
    reason,
    monkeypatch,
    caplog,
):
    monkeypatch.setattr(PackedLinear, "forward", faulty_forward)
    disabled = create_retriever("disabled", cpu_kernels=False)
    expected = disabled.embed_examples(EXAMPLES)
    assert disabled.encoder_kernels == "torch"
    assert "falls back" not in caplog.text

    retriever = create_retriever("enabled")
    np.testing.assert_array_equal(retriever.embed_examples(EXAMPLES), expected)
    assert retriever.encoder_kernels == "torch"
    [warning] = [record for record in caplog.records if "falls back" in record.message]
    assert warning.levelname == "WARNING" and reason in warning.message


def test_cpu_kernels_is_not_part_of_the_cache_key(encoder_directory, tmp_path):
    expected = Similarity(str(encoder_directory), tmp_path).embed_examples(EXAMPLES)
    retriever = Similarity(str(encoder_directory), tmp_path, cpu_kernels=False)
    np.testing.assert_array_equal(retriever.embed_examples(EXAMPLES), expected)
    assert retriever.encoder_kernels is None


@pytest.mark.parametrize(
    ("create_strategy", "expected"),
    [
        (lambda retriever: Strategy(TopK(retriever)), "numba"),
        (lambda retriever: Strategy(Curriculum(Length(), retriever)), "numba"),
        (lambda retriever: Strategy(Diverse(retriever, "mmr")), "numba"),
        (lambda retriever: Strategy(TopK(Random()), MostSimilarLast(retriever)), "numba"),
        (lambda retriever: Strategy(TopK(Bm25())), None),
    ],
)
def test_a_strategy_reports_its_kernels(create_strategy, expected, encoder_directory, tmp_path):
    strategy = create_strategy(Similarity(str(encoder_directory), tmp_path, device="cpu"))
    assert strategy.encoder_kernels is None
    strategy.select_cases(EXAMPLES[:1], EXAMPLES, 2, [0])
    assert strategy.encoder_kernels == expected

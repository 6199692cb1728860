from array import array

import pytest
import torch

from cds.errors import UserError
from cds.generation.engine import sampling
from cds.generation.engine.sampling import choose_tokens
from cds.types import Decoding, Request


def test_draws_follow_the_tempered_nucleus():
    logits = torch.tensor([0.02, 0.5, 0.18, 0.3]).log() / 2
    requests = [
        Request(None, [], Decoding(1, temperature=0.5, top_p=0.9), seed) for seed in range(8000)
    ]
    frequencies = (
        choose_tokens(logits.expand(8000, 4), requests, [0] * 8000).tokens.bincount() / 8000
    )
    assert frequencies[0] == 0
    assert frequencies[1:].tolist() == pytest.approx(
        [0.5 / 0.98, 0.18 / 0.98, 0.3 / 0.98], abs=0.02
    )


def test_chunking_changes_no_choice(monkeypatch):
    torch.manual_seed(0)
    requests = [
        Request(None, [], Decoding(1)),
        Request(None, [], Decoding(1, temperature=2.0), seed=3),
        Request(None, [], Decoding(2), continuation=array("i", [4, 9])),
    ] * 7
    arguments = torch.randn(21, 10), requests, range(21)
    expected = choose_tokens(*arguments).to_list()
    monkeypatch.setattr(sampling, "_CHUNK_ELEMENTS", 20)
    assert choose_tokens(*arguments).to_list() == expected


@pytest.mark.parametrize("temperature", [0.0, 0.5])
def test_an_overflow_is_an_error(temperature):
    request = Request(None, [], Decoding(1, temperature=temperature))
    with pytest.raises(UserError, match=r"model\.dtype"):
        choose_tokens(torch.tensor([[0.0, torch.nan]]), [request], [0]).to_list()

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from cds.selection.embeddings import EmbeddingCache
from cds.selection.encoder import TransformerEncoder
from cds.selection.retrievers import Similarity
from tests import tiny
from tests.helpers import create_example

TEXTS = ["A pond has 3 ducks.", "How many?", "It sells 4 hats and buys 2 more. " * 40, "Größe"]


def create_cache(encoder, tmp_path):
    return EmbeddingCache(str(encoder), None, "cpu", tmp_path / "cache")


@pytest.fixture
def encoded_texts(monkeypatch):
    """Records every text that is passed to the encoder."""
    recorded_texts, encode = [], TransformerEncoder.encode_batches
    monkeypatch.setattr(
        TransformerEncoder,
        "encode_batches",
        lambda self, texts: recorded_texts.extend(texts) or encode(self, texts),
    )
    return recorded_texts


@pytest.mark.parametrize("is_pretrained", [False, True])
def test_a_vector_is_the_last_hidden_state_of_the_first_token(
    is_pretrained, encoder_directory, tmp_path
):
    name, max_length = (
        ("sentence-transformers/all-MiniLM-L6-v2", 512)
        if is_pretrained
        else (encoder_directory, 129)
    )
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    with torch.inference_mode():
        outputs = [
            model(**tokenizer(text, truncation=True, max_length=max_length, return_tensors="pt"))
            for text in TEXTS
        ]
    expected = np.array([output.last_hidden_state[0, 0].numpy() for output in outputs])
    np.testing.assert_allclose(create_cache(name, tmp_path).embed_texts(TEXTS), expected, atol=2e-5)


def test_each_text_is_embedded_once_across_jobs(encoder_directory, tmp_path, encoded_texts):
    first = create_cache(encoder_directory, tmp_path).embed_texts([*TEXTS[:2], TEXTS[0]])
    second = create_cache(encoder_directory, tmp_path).embed_texts(TEXTS)
    assert encoded_texts == TEXTS
    assert (first[:2] == second[:2]).all()


def test_a_changed_encoder_does_not_use_the_old_vectors(tmp_path):
    old = create_cache(tiny.save_encoder(tmp_path / "encoder", seed=0), tmp_path).embed_texts(TEXTS)
    new = create_cache(tiny.save_encoder(tmp_path / "encoder", seed=1), tmp_path).embed_texts(TEXTS)
    assert not np.allclose(old, new, atol=0.1)


def test_a_corrupt_shard_is_recomputed(encoder_directory, tmp_path):
    expected = create_cache(encoder_directory, tmp_path).embed_texts(TEXTS)
    [shard] = tmp_path.rglob("*.npz")
    content = bytearray(shard.read_bytes())
    content[len(content) * 2 // 3] ^= 0xFF
    shard.write_bytes(content)
    assert (create_cache(encoder_directory, tmp_path).embed_texts(TEXTS) == expected).all()


def test_similarity_finds_each_text_among_any_candidates(encoder_directory, tmp_path):
    retriever = Similarity(str(encoder_directory), tmp_path)
    examples = [create_example(index, question=text) for index, text in enumerate(TEXTS)]
    assert retriever.retrieve(examples[:2], examples, 1, 0) == [[0], [1]]
    assert retriever.retrieve(examples[:2], examples[::-1], 1, 0) == [[3], [2]]
    assert retriever.retrieve(examples[2:], examples[::-1], 1, 0) == [[1], [0]]

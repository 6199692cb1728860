import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from cds.errors import UserError
from cds.selection.bertscore import BertScore, Coverage, select_by_coverage
from cds.selection.bm25 import Bm25
from cds.selection.encoder import TransformerEncoder
from cds.selection.hybrid import Hybrid
from cds.selection.retrievers import Similarity
from cds.selection.selectors import TopK
from tests.helpers import create_example
from tests.selection.test_baselines import SMALL_POOL, make_queries
from tests.selection.test_selectors import get_ids

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def retriever(tmp_path_factory):
    return BertScore(MINILM, tmp_path_factory.mktemp("cache"))


def test_scores_equal_unbatched_float_bertscore_recall(retriever):
    tokenizer, network = AutoTokenizer.from_pretrained(MINILM), AutoModel.from_pretrained(MINILM)

    @torch.inference_mode()
    def embed_tokens(example):
        output = network(
            **tokenizer(example.question, return_tensors="pt"), output_hidden_states=True
        )
        return torch.nn.functional.normalize(output.hidden_states[5][0, 1:-1], dim=-1)

    queries = make_queries("When do the ducks leave?")
    expected = [
        float((embed_tokens(queries[0]) @ embed_tokens(example).T).amax(dim=1).mean())
        for example in SMALL_POOL
    ]
    [actual] = retriever.similarities(queries, [SMALL_POOL], SMALL_POOL)
    assert np.array(actual) / 127**2 == pytest.approx(expected, abs=0.01)
    assert retriever.retrieve(queries, SMALL_POOL, 5, 0) == [np.argsort(actual)[::-1].tolist()]


def test_coverage_adds_the_example_with_the_missing_words(retriever):
    texts = ["red ducks swim fast", "red ducks swim very fast", "trains", "a cold winter", "bread"]
    pool = [create_example(index, question=text) for index, text in enumerate(texts)]
    queries = make_queries("red ducks swim fast near trains")
    best, second = TopK(retriever).select(queries, pool, 2, 0)[0]
    assert {best.id, second.id} == {"0", "1"}
    assert get_ids(Coverage(retriever).select(queries, pool, 2, 0)[0]) == ["2", best.id]
    assert pool[0] not in Coverage(retriever).select(pool[:1], pool, 4, 0)[0]


def test_coverage_resets_when_nothing_improves_it():
    recalls = np.array([[9, 0, 9], [8, 0, 8], [0, 9, 0], [0, 8, 0], [7, 0, 7]], float)
    assert select_by_coverage(recalls, 2) == [2, 0]
    assert select_by_coverage(recalls, 4) == [3, 2, 1, 0]
    assert sorted(select_by_coverage(recalls, 9)) == [0, 1, 2, 3, 4]


def test_a_shortlist_has_the_lexical_and_the_semantic_match(retriever):
    [(rows, _)] = retriever.match_shortlists(make_queries("railway departure in"), SMALL_POOL, 2)
    assert rows.tolist() == [0, 1]


def test_token_embeddings_are_cached_for_each_layer(encoder_directory, tmp_path, monkeypatch):
    def compute_scores(layer):
        retriever = BertScore(str(encoder_directory), tmp_path, layer=layer)
        return retriever.similarities(make_queries(" "), [SMALL_POOL], SMALL_POOL)

    expected = compute_scores(1)
    assert compute_scores(2) != expected
    with pytest.raises(UserError, match=r"retriever.layer=3 is out of range"):
        compute_scores(3)
    monkeypatch.delattr(TransformerEncoder, "encode_batches")
    assert compute_scores(1) == expected


def test_hybrid_interpolates_between_bm25_and_sentence_embeddings(encoder_directory, tmp_path):
    queries, encoder = make_queries("Ducks eat at a pond"), str(encoder_directory)
    lexical, mixed, semantic = (
        Hybrid(encoder, tmp_path, lexical_weight=weight) for weight in (1, 0.5, 0)
    )
    sentence = Similarity(encoder, tmp_path, vectors="sentence")
    for hybrid, expected in [(lexical, Bm25()), (semantic, sentence)]:
        ranking = hybrid.retrieve(queries, SMALL_POOL, 5, 0)
        assert ranking == expected.retrieve(queries, SMALL_POOL, 5, 0)
    scores = [
        next(item.score_candidates(queries, SMALL_POOL)) for item in (lexical, mixed, semantic)
    ]
    assert scores[0].std() == pytest.approx(1) and scores[2].std() == pytest.approx(1)
    assert scores[1] == pytest.approx((scores[0] + scores[2]) / 2, abs=1e-6)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds.selection.bm25 import Bm25
from cds.selection.demonstrations import Strategy
from cds.selection.diversity import Diverse, select_by_dpp, select_by_mmr
from cds.selection.measurers import Annotated
from cds.selection.order import ByDifficulty, MostSimilarLast
from cds.selection.retrievers import Fixed, Random, Similarity
from cds.selection.selectors import Hardest, TopK
from tests.helpers import create_example
from tests.selection.test_selectors import CDS, POOL, QUESTIONS, get_difficulties, get_ids

TEXTS = [
    "The ducks swim in a pond.",
    "A train leaves at noon.",
    "Ducks eat bread.",
    "??",
    "鸭子吃面包",
]
SMALL_POOL = [create_example(index, question=text) for index, text in enumerate(TEXTS)]


def make_queries(text):
    return [create_example("query", question=text)]


def test_bm25_ranks_by_term_weight_and_breaks_ties_by_index():
    assert Bm25().retrieve(make_queries("Do DUCKS eat?"), SMALL_POOL, 4, 0) == [[2, 0, 1, 3]]
    assert Bm25().retrieve(make_queries("鸭子游泳"), SMALL_POOL, 1, 0) == [[4]]
    assert Bm25().retrieve(make_queries("..."), SMALL_POOL, 2, 0) == [[0, 1]]


def test_sentence_embeddings_find_a_paraphrase_and_diversity_skips_a_near_duplicate(tmp_path):
    retriever = Similarity("sentence-transformers/all-MiniLM-L6-v2", tmp_path, vectors="sentence")
    assert retriever.retrieve(
        make_queries("When does the railway service depart?"), SMALL_POOL, 1, 0
    ) == [[1]]
    pool = [*SMALL_POOL, create_example(5, question="The ducks swim in the pond.")]
    queries = make_queries("Where do ducks swim?")
    assert set(get_ids(TopK(retriever).select(queries, pool, 2, 0)[0])) == {"0", "5"}
    for rule in ("mmr", "dpp"):
        assert get_ids(Diverse(retriever, rule).select(queries, pool, 2, 0)[0])[1] == "2"
        assert pool[0] not in Diverse(retriever, rule).select(pool[:1], pool, 5, 0)[0]


@given(st.integers(0, 999), st.floats(0.1, 0.9))
def test_the_greedy_rules_match_their_definitions(seed, diversity):
    rng = np.random.default_rng(seed)
    vectors, relevance = rng.normal(size=(12, 8)), rng.normal(size=12)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    kernel, quality = vectors @ vectors.T, (relevance - relevance.mean()) / relevance.std()
    gain_functions = {
        select_by_mmr: lambda selected, index: (
            (1 - diversity) * relevance[index] - diversity * kernel[index, selected].max()
        ),
        select_by_dpp: lambda selected, index: (
            (1 - diversity) * quality[index]
            + diversity
            * np.linalg.slogdet(kernel[np.ix_([*selected, index], [*selected, index])])[1]
        ),
    }
    for rule, compute_gain in gain_functions.items():
        selected = [relevance.argmax()]
        while len(selected) < 5:
            gains = [
                (compute_gain(selected, index), index)
                for index in range(12)
                if index not in selected
            ]
            selected.append(max(gains)[1])
        assert rule(relevance, vectors, 5, diversity) == selected


@pytest.mark.parametrize("selector", [Hardest(Annotated()), TopK(Fixed())])
def test_a_fixed_selection_is_shared_by_all_queries_and_excludes_the_query(selector):
    first, second = selector.select(QUESTIONS[:2], POOL, 5, 0)
    assert first == second != selector.select(QUESTIONS[:1], POOL, 5, 1)[0]
    assert selector.select(first[:1], POOL, 5, 0)[0][:4] == first[1:]
    assert isinstance(selector, TopK) or get_difficulties(first) == [5] * 5


def test_hard_to_easy_sorts_by_descending_difficulty():
    [case] = Strategy(CDS, ByDifficulty(Annotated(), hardest_first=True)).select_cases(
        QUESTIONS[:1], POOL, 5, [0]
    )
    assert get_difficulties(case.demonstrations) == [5, 4, 3, 2, 1]


@pytest.mark.parametrize("is_lexical", [True, False])
def test_most_similar_last_reverses_the_retrievers_ranking(is_lexical, encoder_directory, tmp_path):
    retriever = Bm25() if is_lexical else Similarity(str(encoder_directory), tmp_path)
    queries = make_queries("Ducks eat at a pond")
    [case] = Strategy(TopK(Random()), MostSimilarLast(retriever)).select_cases(
        queries, SMALL_POOL[:3], 3, [0]
    )
    [ranking] = retriever.retrieve(queries, SMALL_POOL[:3], 3, 0)
    assert get_ids(case.demonstrations) == [str(index) for index in reversed(ranking)]

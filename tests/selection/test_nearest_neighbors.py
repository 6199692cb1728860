import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cds.selection.nearest_neighbors import NearestNeighborIndex


def find_nearest(queries, candidates, n):
    return NearestNeighborIndex(candidates).find_nearest(queries, n)


def search_by_brute_force(queries, candidates, n):
    differences = queries.astype(np.float64)[:, None] - candidates.astype(np.float64)
    return np.argsort((differences**2).sum(axis=-1), axis=1, kind="stable")[:, :n]


@given(
    st.integers(0, 999), st.integers(1, 300), st.integers(1, 8), st.sampled_from([1, 1e-2, 1e-5])
)
def test_results_equal_a_float64_search_for_nearly_parallel_vectors(seed, size, n, noise_scale):
    rng = np.random.default_rng(seed)
    vectors = (rng.normal(size=32) + noise_scale * rng.normal(size=(size + 9, 32))).astype(
        np.float32
    )
    queries, candidates, n = vectors[:9], vectors[9:], min(n, size)
    assert (
        find_nearest(queries, candidates, n) == search_by_brute_force(queries, candidates, n)
    ).all()


def test_ties_go_to_the_lower_index_in_every_block():
    rng = np.random.default_rng(0)
    queries, candidates = (
        rng.integers(0, 3, (size, 2)).astype(np.float32) for size in (600, 20_000)
    )
    assert (
        find_nearest(queries, candidates, 3)[::50]
        == search_by_brute_force(queries[::50], candidates, 3)
    ).all()

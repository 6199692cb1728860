"""The input of one forward pass: what the scheduler hands to the model runner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from cds.types import Request


class Segment(NamedTuple):
    """New `tokens` of one sequence, whose first `cached_token_count` tokens are in the KV cache."""

    block_table: Sequence[int]
    cached_token_count: int
    tokens: Sequence[int]
    logit_count: int = 0
    """How many of the last tokens need logits."""


@dataclass(frozen=True, eq=False)
class Step:
    """Segments packed into one row. Slot `i` of block `b` is KV slot `b * block_size + i`."""

    segments: Sequence[Segment]
    block_size: int
    slot_copies: Mapping[int, int] = field(default_factory=dict)
    """Source slot by target slot. Copied after the new tokens are cached, because they may be sources."""
    logit_requests: Sequence[Request] = ()
    """The request of each row of logits."""
    output_indices: Sequence[int] = ()
    """The index, within its completion, of the token that each row of logits predicts."""

    @cached_property
    def tokens(self) -> np.ndarray:
        return np.fromiter(
            chain.from_iterable(segment.tokens for segment in self.segments), np.int64
        )

    @cached_property
    def token_counts(self) -> np.ndarray:
        return np.array([len(segment.tokens) for segment in self.segments])

    @cached_property
    def cached_token_counts(self) -> np.ndarray:
        return np.array([segment.cached_token_count for segment in self.segments])

    @cached_property
    def block_tables(self) -> np.ndarray:
        """Every segment's block table, concatenated."""
        return np.fromiter(
            chain.from_iterable(segment.block_table for segment in self.segments), np.int64
        )

    @cached_property
    def block_table_offsets(self) -> np.ndarray:
        return compute_offsets(np.array([len(segment.block_table) for segment in self.segments]))

    @cached_property
    def positions(self) -> np.ndarray:
        return concatenate_ranges(self.cached_token_counts, self.token_counts)

    @cached_property
    def slots(self) -> np.ndarray:
        """The KV slot of each token."""
        block_indices, offsets = np.divmod(self.positions, self.block_size)
        blocks = self.block_tables[
            self.block_table_offsets.repeat(self.token_counts) + block_indices
        ]
        slots: np.ndarray = blocks * self.block_size + offsets
        return slots

    @cached_property
    def logit_row_indices(self) -> np.ndarray:
        logit_counts = np.array([segment.logit_count for segment in self.segments])
        return concatenate_ranges(self.token_counts.cumsum() - logit_counts, logit_counts)

    def select_logit_rows(self) -> "Step":
        """The tokens that need logits, as if all others were already cached."""
        segments = [
            Segment(
                block_table,
                cached_count + len(tokens) - logit_count,
                tokens[-logit_count:],
                logit_count,
            )
            for block_table, cached_count, tokens, logit_count in self.segments
            if logit_count
        ]
        return Step(segments, self.block_size)


def compute_offsets(counts: np.ndarray) -> np.ndarray:
    """The exclusive prefix sum."""
    offsets: np.ndarray = counts.cumsum() - counts
    return offsets


def concatenate_ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`range(start, start + count)` for each pair, concatenated."""
    values: np.ndarray = np.arange(counts.sum()) + (starts - compute_offsets(counts)).repeat(counts)
    return values

"""Find the KV blocks that a new prompt can share with earlier ones."""

from array import array
from dataclasses import dataclass

import numpy as np

from cds.generation.engine.blocks import BlockAllocator, count_blocks

_MIN_SHARED_TOKENS = 16


@dataclass
class Prefix[Owner]:
    """`blocks` hold `tokens`, or will once `owner` has computed them."""

    owner: Owner
    tokens: "array[int]"
    blocks: list[int]


class PrefixCache[Owner]:
    """The path from the root of the prompts' trie to the latest prompt.

    Prompts are admitted in sorted order, so no other path can share more with the next one. Each
    entry retains its blocks, which therefore outlive the sequence that computed them.
    """

    def __init__(self, allocator: BlockAllocator, block_size: int) -> None:
        self._allocator, self._block_size = allocator, block_size
        self._path: list[Prefix[Owner]] = []

    def match_prefix(self, tokens: "array[int]") -> Prefix[Owner] | None:
        """The longest cached prefix of `tokens`, with its earliest owner. Evicts the rest of the path."""
        shared_count = _count_common_tokens(self._path[-1].tokens, tokens) if self._path else 0
        if shared_count < _MIN_SHARED_TOKENS:
            self.clear()
            return None
        index = next(
            index for index, prefix in enumerate(self._path) if len(prefix.tokens) >= shared_count
        )
        self._truncate(index + 1)
        prefix, block_count = self._path[index], count_blocks(shared_count, self._block_size)
        self._allocator.release(prefix.blocks[block_count:])
        prefix.tokens, prefix.blocks = prefix.tokens[:shared_count], prefix.blocks[:block_count]
        return prefix

    def add_prompt(self, owner: Owner, tokens: "array[int]", block_table: list[int]) -> None:
        """`tokens` extend the result of the last `match_prefix`."""
        blocks = block_table[: count_blocks(len(tokens), self._block_size)]
        self._path.append(Prefix(owner, tokens, self._allocator.retain(blocks)))

    def evict_owner(self, owner: Owner) -> None:
        owners = [prefix.owner for prefix in self._path]
        if owner in owners:
            self._truncate(owners.index(owner))

    def clear(self) -> None:
        self._truncate(0)

    def _truncate(self, length: int) -> None:
        while len(self._path) > length:
            self._allocator.release(self._path.pop().blocks)


def _count_common_tokens(first: "array[int]", second: "array[int]") -> int:
    length = min(len(first), len(second))
    mismatches = np.flatnonzero(np.asarray(first)[:length] != np.asarray(second)[:length])
    return int(mismatches[0]) if len(mismatches) else length

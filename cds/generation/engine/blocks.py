"""Reference counts for the blocks of the KV cache."""

from collections.abc import Sequence


def count_blocks(token_count: int, block_size: int) -> int:
    return -(-token_count // block_size)


class BlockAllocator:
    def __init__(self, block_count: int) -> None:
        self._reference_counts = [0] * block_count
        # A stack, so that a CPU reuses pages that it has already touched.
        self._free_blocks = list(reversed(range(block_count)))

    @property
    def free_count(self) -> int:
        return len(self._free_blocks)

    def allocate(self, count: int) -> list[int]:
        return self.retain([self._free_blocks.pop() for _ in range(count)])

    def retain(self, blocks: Sequence[int]) -> list[int]:
        for block in blocks:
            self._reference_counts[block] += 1
        return list(blocks)

    def release(self, blocks: Sequence[int]) -> None:
        for block in reversed(blocks):
            self._reference_counts[block] -= 1
            if not self._reference_counts[block]:
                self._free_blocks.append(block)

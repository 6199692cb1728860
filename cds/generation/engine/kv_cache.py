"""The keys and values of every layer."""

from collections import Counter

import torch

from cds.generation.engine.memory import copy_to_device
from cds.generation.engine.step import Step


class KVCache:
    """One tensor of [2, KV heads, slots, head dimension] for each layer, on that layer's device."""

    def __init__(self, slot_count: int) -> None:
        self._slot_count = slot_count
        self._layers: list[torch.Tensor] = []

    def get_layer(self, index: int, key: torch.Tensor) -> torch.Tensor:
        """Allocated on first use, to match `key`: [tokens, KV heads, head dimension]."""
        if index == len(self._layers):
            self._layers.append(key.new_empty(2, key.shape[1], self._slot_count, key.shape[2]))
        return self._layers[index]

    def allocate_like(self, slot_count: int) -> "KVCache":
        """An empty cache for the same layers."""
        cache = KVCache(slot_count)
        for index, layer in enumerate(self._layers):
            cache.get_layer(index, layer[0].transpose(0, 1))
        return cache

    def get_bytes_per_slot(self) -> dict[torch.device, int]:
        sizes: Counter[torch.device] = Counter()
        for layer in self._layers:
            sizes[layer.device] += layer.nbytes // self._slot_count
        return sizes


class IndexedCacheWriter:
    """`AttentionBackend.write_cache` by torch's indexing operators."""

    def __init__(self, step: Step, device: torch.device) -> None:
        self._slots = copy_to_device(torch.from_numpy(step.slots), device)
        copies = [list(step.slot_copies), list(step.slot_copies.values())]
        self._copies = copy_to_device(torch.tensor(copies), device) if step.slot_copies else None

    def write_cache(
        self, key: torch.Tensor, value: torch.Tensor, layer_cache: torch.Tensor
    ) -> None:
        for states, part in zip((key, value), layer_cache, strict=True):
            part.index_copy_(1, self._slots, states.transpose(0, 1))
        if self._copies is not None:
            targets, sources = self._copies
            layer_cache.index_copy_(2, targets, layer_cache.index_select(2, sources))

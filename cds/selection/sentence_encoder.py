"""Sentence embeddings, with the pooling that their checkpoint specifies."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from cds.runtime.checkpoints import Checkpoint, configure_loading_progress, translate_hub_errors
from cds.runtime.devices import choose_device
from cds.selection.encoder_kernels import load_verified_network

_BATCH_SIZE = 256


class SentenceEncoder:
    def __init__(self, checkpoint: Checkpoint, device: str, cpu_kernels: bool) -> None:
        self._checkpoint = checkpoint
        self._device = choose_device(device, "retriever.device")
        self._network, self.kernels = load_verified_network(
            self._load_network, _embed_texts, self._device, cpu_kernels
        )

    def encode_batches(self, texts: Sequence[str]) -> Iterator[tuple[list[int], np.ndarray]]:
        """Yields batches of indices into `texts` and their vectors, longest texts first."""
        sorted_indices = sorted(range(len(texts)), key=lambda index: -len(texts[index]))
        for start in range(0, len(texts), _BATCH_SIZE):
            indices = sorted_indices[start : start + _BATCH_SIZE]
            yield indices, _embed_texts(self._network, [texts[index] for index in indices])

    def _load_network(self) -> SentenceTransformer:
        configure_loading_progress()
        with translate_hub_errors(self._checkpoint.name, self._checkpoint.config_key):
            network: SentenceTransformer = SentenceTransformer(
                self._checkpoint.name,
                revision=self._checkpoint.revision,
                device=str(self._device),
                model_kwargs={"dtype": torch.float32},
            )
        return network.requires_grad_(False)


def _embed_texts(network: SentenceTransformer, texts: list[str]) -> np.ndarray:
    """Returns unit vectors, so that Euclidean distance ranks as cosine similarity does."""
    return np.asarray(network.encode(texts, normalize_embeddings=True, show_progress_bar=False))

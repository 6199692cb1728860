"""CLS or token embeddings from a transformers encoder."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer, BatchEncoding, PreTrainedModel

from cds.errors import UserError
from cds.runtime.checkpoints import Checkpoint
from cds.runtime.devices import choose_device
from cds.selection.encoder_kernels import load_verified_network

_CPU_BATCH_TOKENS = 1024
_ACCELERATOR_BATCH_TOKENS = 16384


class TransformerEncoder:
    """Gives a text's CLS vector or, with a `token_layer`, that layer's vectors for its tokens."""

    def __init__(
        self, checkpoint: Checkpoint, device: str, cpu_kernels: bool, token_layer: int | None = None
    ) -> None:
        self._token_layer = token_layer
        self._checkpoint = checkpoint
        self._device = choose_device(device, "retriever.device")
        self._tokenizer = checkpoint.load_pretrained(AutoTokenizer, trust_remote_code=False)
        self._network, self.kernels = load_verified_network(
            self._load_network, self._embed_texts, self._device, cpu_kernels
        )

    def encode_batches(
        self, texts: Sequence[str]
    ) -> Iterator[tuple[list[int], np.ndarray | list[np.ndarray]]]:
        """Yields batches of indices into `texts` and their vectors, longest texts first."""
        token_ids = self._tokenize_texts(self._network, texts)
        sorted_indices = sorted(range(len(texts)), key=lambda index: -len(token_ids[index]))
        is_cpu = self._device.type == "cpu"
        token_budget = _CPU_BATCH_TOKENS if is_cpu else _ACCELERATOR_BATCH_TOKENS
        start = 0
        while start < len(sorted_indices):
            batch_size = max(1, token_budget // len(token_ids[sorted_indices[start]]))
            indices = sorted_indices[start : start + batch_size]
            start += len(indices)
            batch = [token_ids[index] for index in indices]
            if self._token_layer is None:
                yield indices, self._compute_cls_states(self._network, batch)
            else:
                yield indices, self._compute_token_states(batch, self._token_layer)

    def _load_network(self) -> PreTrainedModel:
        # float32 on every device: the vectors are so similar that half precision reorders them.
        network: PreTrainedModel = self._checkpoint.load_weights(
            AutoModel, optional_prefix="pooler.", dtype=torch.float32, trust_remote_code=False
        ).to(self._device)
        return network

    def _embed_texts(self, network: PreTrainedModel, texts: list[str]) -> np.ndarray:
        return self._compute_cls_states(network, self._tokenize_texts(network, texts))

    def _tokenize_texts(self, network: PreTrainedModel, texts: Sequence[str]) -> list[list[int]]:
        # RoBERTa's position ids start after its padding index, which shortens its context length.
        position_offset = getattr(getattr(network, "embeddings", None), "padding_idx", -1) + 1
        position_count = getattr(network.config, "max_position_embeddings", 512) - position_offset
        max_length = int(min(self._tokenizer.model_max_length, position_count))
        encoding = self._tokenizer(list(texts), truncation=True, max_length=max_length)
        token_ids: list[list[int]] = encoding["input_ids"]
        return token_ids

    @torch.inference_mode()
    def _compute_cls_states(
        self, network: PreTrainedModel, token_ids: list[list[int]]
    ) -> np.ndarray:
        # [texts, tokens, hidden size]
        hidden_states: torch.Tensor = network(**self._pad_batch(token_ids)).last_hidden_state
        return hidden_states[:, 0].cpu().numpy().copy()

    @torch.inference_mode()
    def _compute_token_states(self, token_ids: list[list[int]], layer: int) -> list[np.ndarray]:
        """Returns unit vectors times 127 as int8, without the special tokens around each text."""
        layers = self._network(
            **self._pad_batch(token_ids), output_hidden_states=True
        ).hidden_states
        if not -len(layers) <= layer < len(layers):
            raise UserError(
                f"retriever.layer={layer} is out of range: {self._checkpoint.name} has "
                f"{len(layers) - 1} layers. Choose one from 0 to {len(layers) - 1}."
            )
        unit_vectors = torch.nn.functional.normalize(layers[layer], dim=-1)
        quantized = (127 * unit_vectors).round().to(torch.int8).cpu().numpy()
        special_ids = set(self._tokenizer.all_special_ids) - {self._tokenizer.unk_token_id}
        states = []
        for ids, vectors in zip(token_ids, quantized, strict=True):
            positions = [index for index, token in enumerate(ids) if token not in special_ids]
            states.append(vectors[positions or [0]])
        return states

    def _pad_batch(self, token_ids: list[list[int]]) -> BatchEncoding:
        batch: BatchEncoding = self._tokenizer.pad(
            {"input_ids": token_ids}, padding_side="right", return_tensors="pt"
        )
        return batch.to(self._device)

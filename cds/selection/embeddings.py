"""An on-disk cache of embeddings, keyed by encoder and text."""

import logging
import time
import uuid
import zipfile
from collections.abc import Sequence
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Literal

import numpy as np

from cds.runtime.checkpoints import Checkpoint, locate_checkpoint
from cds.runtime.progress import track_progress
from cds.storage.files import open_atomic
lazy from cds.selection.encoder import TransformerEncoder
lazy from cds.selection.sentence_encoder import SentenceEncoder

log = logging.getLogger(__name__)

EmbeddingKind = Literal["cls", "sentence"]
_SAVE_INTERVAL_SECONDS = 30


class EmbeddingCache:
    """The cache is a directory of immutable shards, so concurrent jobs share it without locks.

    `device` and `cpu_kernels` change only rounding, and are not part of the cache key. An embedding
    is a float32 vector or, if `kind` is "tokens", an int8 matrix of the states of `layer`.
    """

    def __init__(
        self,
        encoder: str,
        revision: str | None,
        device: str,
        cache_dir: Path,
        kind: EmbeddingKind | Literal["tokens"] = "cls",
        cpu_kernels: bool = True,
        layer: int = -1,
    ) -> None:
        self._encoder_name = encoder
        self._revision = revision
        self._device = device
        self._cache_dir = cache_dir
        self._kind = kind
        self._cpu_kernels = cpu_kernels
        self._layer = layer
        self._vectors: dict[str, np.ndarray] = {}
        self.encoder_kernels: str | None = None  # set when a cache miss loads the encoder

    def embed_texts(self, texts: Sequence[str], use_cache: bool = True) -> np.ndarray:
        """Returns one float32 row for each text."""
        return np.array(self.get_embeddings(texts, use_cache))

    def get_embeddings(self, texts: Sequence[str], use_cache: bool = True) -> list[np.ndarray]:
        """The Python API's queries bypass the cache, which they would grow without bound."""
        if not use_cache:
            return self._encode_uncached(texts)
        keys = [_hash_text(text) for text in texts]
        missing = {
            key: text for key, text in zip(keys, texts, strict=True) if key not in self._vectors
        }
        if missing:
            self._load_shards(missing)
        if missing:
            self._encode_missing(missing)
        return [self._vectors[key] for key in keys]

    def _encode_uncached(self, texts: Sequence[str]) -> list[np.ndarray]:
        vectors: dict[int, np.ndarray] = {}
        for indices, batch_vectors in self._encoder.encode_batches(texts):
            vectors.update(zip(indices, batch_vectors, strict=True))
        return [vectors[index] for index in range(len(texts))]

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return locate_checkpoint(self._encoder_name, self._revision, "retriever.encoder")

    @cached_property
    def _encoder(self) -> TransformerEncoder | SentenceEncoder:
        log.info("Loading the encoder %s", self._encoder_name)
        arguments = self._checkpoint, self._device, self._cpu_kernels
        encoder: TransformerEncoder | SentenceEncoder
        if self._kind == "sentence":
            encoder = SentenceEncoder(*arguments)
        else:
            encoder = TransformerEncoder(*arguments, self._layer if self._has_tokens else None)
        self.encoder_kernels = encoder.kernels
        return encoder

    @property
    def _has_tokens(self) -> bool:
        return self._kind == "tokens"

    @property
    def _shard_directory(self) -> Path:
        kind = f"tokens{self._layer}" if self._has_tokens else self._kind
        name = f"{Path(self._checkpoint.name).name}-{self._checkpoint.revision}-{kind}"
        return self._cache_dir / "embeddings" / name

    def _load_shards(self, missing: dict[str, str]) -> None:
        """Loads every shard that contains a key of `missing`, and removes those keys from it."""
        for path in sorted(self._shard_directory.glob("*.npz")):
            try:
                with path.open("rb") as file, np.load(file) as shard:
                    keys = shard["keys"].astype(str).tolist()
                    if not missing.keys().isdisjoint(keys):
                        vectors = shard["vectors"]
                        if self._has_tokens:
                            vectors = np.split(vectors, np.cumsum(shard["lengths"])[:-1])
                        self._vectors.update(zip(keys, vectors, strict=True))
                        for key in keys:
                            missing.pop(key, None)
            except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile:
                log.warning("Ignoring the corrupt cache file %s, which you can delete.", path)

    def _encode_missing(self, missing: dict[str, str]) -> None:
        keys, texts = list(missing), list(missing.values())
        batches = self._encoder.encode_batches(texts)
        unsaved_keys: list[str] = []
        last_save_time = time.monotonic()
        # The character count predicts the remaining time better than the text count.
        with track_progress("Embedding characters", total=sum(map(len, texts))) as progress_bar:
            for indices, vectors in batches:
                batch_keys = [keys[index] for index in indices]
                self._vectors.update(zip(batch_keys, vectors, strict=True))
                unsaved_keys += batch_keys
                progress_bar.update(sum(len(texts[index]) for index in indices))
                if time.monotonic() - last_save_time > _SAVE_INTERVAL_SECONDS:
                    self._save_shard(unsaved_keys)
                    unsaved_keys, last_save_time = [], time.monotonic()
        if unsaved_keys:
            self._save_shard(unsaved_keys)

    def _save_shard(self, keys: list[str]) -> None:
        embeddings = [self._vectors[key] for key in keys]
        vectors = np.concatenate(embeddings) if self._has_tokens else np.array(embeddings)
        lengths = list(map(len, embeddings))
        with open_atomic(self._shard_directory / f"{uuid.uuid4().hex}.npz") as file:
            np.savez(file, keys=np.array(keys, dtype="S"), vectors=vectors, lengths=lengths)


def _hash_text(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()

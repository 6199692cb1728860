"""Complete requests from the completion cache, and generate those that it lacks."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from cds.generation.completion_cache import CompletionCache, compute_cache_key
from cds.generation.model import Model
from cds.runtime.distributed import map_across_ranks
from cds.runtime.progress import track_progress
from cds.types import Completion, EngineReporter, Format1Describer, Generator, Record, Request

log = logging.getLogger(__name__)

_VERIFIED_COMPLETION_COUNT = 8

type ProgressCallback = Callable[[int, int], None]
"""Receives the number of finished completions and their total."""


def ignore_progress(_finished_count: int, _total: int) -> None:
    pass


class CachedGenerator:
    """`engines` lists the distinct engines that have generated for it, on any rank."""

    def __init__(self, backend: Generator, model: Model, output_dir: Path) -> None:
        self.backend = backend
        self.engines: list[Record] = []
        self._model = model
        self._cache_directory = output_dir / "completions"

    def complete_requests(
        self, requests: Sequence[Request], on_progress: ProgressCallback = ignore_progress
    ) -> list[Completion]:
        cache = self._open_cache(self.backend.describe())
        keys = [compute_cache_key(request) for request in requests]
        # Seeds often share a prompt, and all of them do at k=0.
        requests_by_key = dict(zip(keys, requests, strict=True))
        completions = cache.read_completions(requests_by_key)
        if isinstance(self.backend, Format1Describer):
            uncached = {
                key: requests_by_key[key] for key in requests_by_key if key not in completions
            }
            completions |= self._migrate_format_1(self.backend.describe_format_1(), cache, uncached)
        if completions:
            log.info("Reusing %d stored completions of %d", len(completions), len(requests_by_key))

        missing = [
            (key, request) for key, request in requests_by_key.items() if key not in completions
        ]
        if missing:
            generate_shard = partial(_generate_shard, self.backend, cache)
            for generated, engine in map_across_ranks(
                generate_shard, missing, on_progress=on_progress
            ):
                completions |= generated
                if engine and engine not in self.engines:
                    self.engines.append(engine)
        return [completions[key] for key in keys]

    def _open_cache(self, description: Record) -> CompletionCache:
        model_fields = {"name": self._model.name, "remote_code": self._model.trust_remote_code}
        return CompletionCache(self._cache_directory, model_fields | description)

    def _migrate_format_1(
        self, description: Record | None, cache: CompletionCache, requests: dict[str, Request]
    ) -> dict[str, Completion]:
        """Copies a server's completions to `cache` if its current model reproduces the longest."""
        stored = self._open_cache(description).read_completions(requests) if description else {}
        if not stored:
            return {}
        longest_first = sorted(stored, key=lambda key: (-len(stored[key].text), key))
        sample = [(key, requests[key]) for key in longest_first[:_VERIFIED_COMPLETION_COUNT]]
        generated = {
            sample[index][0]: completion
            for index, completion in self.backend.generate([request for _, request in sample])
        }
        if any(generated[key].text != stored[key].text for key in generated):
            log.warning("The server does not reproduce its stored completions, so none is reused.")
            return {}
        with cache.open_writer() as add_completion:
            for key, completion in stored.items():
                add_completion(key, completion)
        return stored


def _generate_shard(
    backend: Generator,
    cache: CompletionCache,
    shard: Sequence[tuple[str, Request]],
    on_progress: ProgressCallback | None = None,
) -> tuple[dict[str, Completion], Record | None]:
    """Returns one rank's completions and engine. Only the rank with `on_progress` shows a progress bar."""
    completions: dict[str, Completion] = {}
    if not shard:
        return completions, None
    with cache.open_writer() as add_completion:
        finished = backend.generate([request for _, request in shard])
        if on_progress:
            finished = track_progress("Generating", finished, len(shard))
        for index, completion in finished:
            key = shard[index][0]
            add_completion(key, completion)
            completions[key] = completion
            if on_progress:
                on_progress(len(completions), len(shard))
    return completions, backend.get_engine_info() if isinstance(backend, EngineReporter) else None

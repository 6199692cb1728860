"""An append-only cache of completions, each written as soon as it finishes."""

import json
import os
import time
import uuid
import zlib
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path

from cds.storage.files import translate_write_errors
from cds.storage.hashing import compute_digest
from cds.types import Completion, Record, Request

CACHE_VERSION = 1  # Increment when a change to cds changes the completion of the same request.
_KEY_LENGTH = 32
_FSYNC_INTERVAL_SECONDS = 1


def compute_cache_key(request: Request) -> str:
    """The key covers the text as well as the tokens, because the chat API is sent the text."""
    continuation = request.continuation and list(request.continuation)
    settings = [astuple(request.decoding), request.seed, continuation]
    text = request.prompt.as_text().encode(errors="replace")
    return compute_digest([request.tokens.tobytes(), text, settings])


class CompletionCache:
    """Each writer appends to its own file, so jobs need no locks, even on a network file system.

    A line is a key, a CRC-32 and a completion. A truncated or corrupt line is a cache miss.
    """

    def __init__(self, root: Path, model: Record) -> None:
        self._directory = root / compute_digest([CACHE_VERSION, model])

    def read_completions(self, keys: Container[str]) -> dict[str, Completion]:
        completions = {}
        for path in sorted(self._directory.glob("*.log")):
            with path.open("rb") as file:
                for line in file:
                    key = line[:_KEY_LENGTH].decode("latin-1")
                    if key in keys and key not in completions:
                        payload = line.split(b" ", 2)[-1][:-1]
                        if line == _format_line(key, payload):
                            completions[key] = Completion(*json.loads(payload))
        return completions

    @contextmanager
    def open_writer(self) -> Iterator[Callable[[str, Completion], None]]:
        # Files are read oldest first, so reads are deterministic after two jobs race on a key.
        path = self._directory / f"{time.time_ns()}-{uuid.uuid4().hex}.log"
        last_fsync_time = time.monotonic()

        def write_completion(key: str, completion: Completion) -> None:
            nonlocal last_fsync_time
            line = _format_line(key, json.dumps(astuple(completion)).encode())
            with translate_write_errors(path):
                while line:
                    line = line[file.write(line) :]
                if time.monotonic() - last_fsync_time > _FSYNC_INTERVAL_SECONDS:
                    os.fsync(file.fileno())
                    last_fsync_time = time.monotonic()

        with translate_write_errors(path):
            self._directory.mkdir(parents=True, exist_ok=True)
            file = path.open("xb", buffering=0)
        with file:
            yield write_completion


def _format_line(key: str, payload: bytes) -> bytes:
    return b"%s %08x %s\n" % (key.encode(), zlib.crc32(key.encode() + payload), payload)

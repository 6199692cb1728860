"""Hashes that are stable across processes and Python versions. All randomness derives from them."""

import json
from collections.abc import Iterable
from functools import cache
from hashlib import blake2b, file_digest
from pathlib import Path


def stable_hash(*parts: str | int) -> int:
    """Returns a uniformly distributed 64-bit integer."""
    return int.from_bytes(blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest())


def compute_digest(values: Iterable[object]) -> str:
    """Returns the hex digest of a stream of bytes or JSON-serializable values."""
    hasher = blake2b(digest_size=16)
    for value in values:
        if not isinstance(value, bytes):
            value = json.dumps(value, sort_keys=True, default=str).encode()
        hasher.update(value)
        hasher.update(b"\n")
    return hasher.hexdigest()


@cache
def compute_source_hash(subdirectory: str = "") -> str:
    """Returns the digest of the Python files in `subdirectory` of the cds package."""
    directory = Path(__file__).parents[1] / subdirectory
    paths = sorted(directory.rglob("*.py"))
    if not paths:  # The digest would be constant, and would never invalidate a cache.
        raise FileNotFoundError(f"{directory} contains no Python files to hash.")
    return compute_digest(path.read_text("utf-8") for path in paths)


def compute_file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()

"""Fingerprint a local checkpoint directory, reading as little of it as possible."""

import logging
from contextlib import suppress
from functools import cache
from pathlib import Path

from cds.errors import UserError
from cds.storage.files import open_atomic
from cds.storage.hashing import compute_digest, compute_file_hash

log = logging.getLogger(__name__)

_MAX_RENAME_DELAY_SECONDS = 0.1  # Writers rename a temporary file, which updates its ctime.
_MIN_PLAUSIBLE_TIMESTAMP = 1e9  # Reproducible container images set every timestamp to 0 or 1.
_MIN_CACHED_BYTES = 1 << 26


def compute_directory_fingerprint(directory: Path) -> str:
    """Covers the directory's own files, and those of a sentence encoder's modules, like 1_Pooling."""
    paths = [*directory.iterdir()]
    if (directory / "modules.json").is_file():
        paths += directory.glob("[0-9]*_*/*")
    return compute_digest(_describe_file(path) for path in sorted(paths) if path.is_file())


def _describe_file(path: Path) -> tuple[str | int, ...]:
    """An mtime identifies the content only if a write set it, in which case it equals the ctime.

    `cp -p`, rsync and tar set the mtime afterwards, so different files can share it.
    """
    stat = path.stat()
    description = (path.name, stat.st_size, stat.st_mtime_ns)
    is_set_by_write = abs(stat.st_ctime - stat.st_mtime) < _MAX_RENAME_DELAY_SECONDS
    if is_set_by_write and stat.st_mtime > _MIN_PLAUSIBLE_TIMESTAMP:
        return description
    if stat.st_ctime < _MIN_PLAUSIBLE_TIMESTAMP:
        return *description, _hash_image_file(path.resolve())
    if stat.st_size < _MIN_CACHED_BYTES:
        return *description, compute_file_hash(path)
    cache_key = compute_digest([path.resolve(), description, stat.st_ino, stat.st_ctime_ns])
    return *description, _get_or_hash_file(path, cache_key)


def _get_or_hash_file(path: Path, cache_key: str) -> str:
    from cds.defaults import CACHE_DIR

    cache_path = Path(CACHE_DIR, "file_hashes", cache_key)
    with suppress(OSError, ValueError):
        return cache_path.read_text()
    log.info("Hashing %s", path)
    content_hash = compute_file_hash(path)
    with suppress(UserError), open_atomic(cache_path) as file:
        file.write(content_hash.encode())
    return content_hash


@cache
def _hash_image_file(path: Path) -> str:
    """A read-only image has no ctime to key a stored hash by, and cannot change during a process."""
    return compute_file_hash(path)

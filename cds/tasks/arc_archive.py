"""Locate ARC-Challenge's files, extracting them from the official zip with HTTP range requests."""

import logging
import zipfile
import zlib
from itertools import chain
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

lazy import aiohttp
lazy import fsspec

from cds.errors import UserError, get_first_line
from cds.storage.files import open_atomic
from cds.storage.hashing import compute_digest

log = logging.getLogger(__name__)

SPLITS = ("train", "dev", "test")
_SUFFIXES = ("csv", "jsonl")
_FILE_NAMES = tuple(f"arc-challenge-{split}.{suffix}" for split in SPLITS for suffix in _SUFFIXES)
_BLOCK_BYTES = 1 << 18


def resolve_data_directory(path: Path | None, url: str, cache_dir: Path) -> Path:
    """`path` is a directory or a zip file. If it is None, the zip at `url` is used."""
    local_path = Path(path).expanduser().resolve() if path else None
    if local_path and not local_path.is_file():
        return local_path
    return _extract_to_cache(local_path or url, Path(cache_dir).expanduser())


def find_split_file(directory: Path, split: str, suffix: str) -> Path:
    name = f"ARC-Challenge-{split.title()}.{suffix}"
    # In the zip, the files are nested two directories deep.
    for pattern in (f"*.{suffix}", f"*/*.{suffix}", f"*/*/*.{suffix}"):
        candidates = sorted(directory.glob(pattern))
        paths = [path for path in candidates if path.name.lower() == name.lower()]
        if len(paths) > 1:
            raise UserError(
                f"Both {paths[0]} and {paths[1]} exist. "
                "Set dataset.path to the directory that contains only one of them."
            )
        if paths:
            return paths[0]
    raise UserError(
        f"There is no {name} in {directory}. Set dataset.path to ARC-V1-Feb2018.zip or its "
        "extracted directory (the Hub's copy has no grades), or omit it to download the files."
    )


def _extract_to_cache(source: str | Path, cache_dir: Path) -> Path:
    """Return a directory with the six ARC-Challenge files. `source` is a URL or a zip file."""
    if isinstance(source, Path):
        members = _read_members(source)
        directory = cache_dir / "arc" / compute_digest(chain(*members.items()))
    else:
        members, directory = None, cache_dir / "arc" / compute_digest([source, None])
    if not all((directory / name).is_file() for name in _FILE_NAMES):
        for name, content in (members or _read_members(source)).items():
            with open_atomic(directory / name) as file:
                file.write(content)
    return directory


def _read_members(source: str | Path) -> dict[str, bytes]:
    display_name = source if isinstance(source, Path) else urlsplit(source).hostname
    log.info("Reading ARC-Challenge from %s", display_name)
    try:
        if isinstance(source, Path):
            stream = source.open("rb")
        else:
            timeout = aiohttp.ClientTimeout(sock_connect=20, sock_read=60)
            client_options = {"trust_env": True, "timeout": timeout}
            filesystem = fsspec.filesystem("http", client_kwargs=client_options)
            stream = filesystem.open(source, block_size=_BLOCK_BYTES)
        with stream, zipfile.ZipFile(stream) as archive:
            members = {PurePosixPath(member).name.lower(): member for member in archive.namelist()}
            return {name: archive.read(members[name]) for name in _FILE_NAMES if name in members}
    except (OSError, ValueError, aiohttp.ClientError, zipfile.BadZipFile, zlib.error) as error:
        reason = get_first_line(error.__cause__ or error)
        raise UserError(
            f"Cannot read ARC's zip from {display_name}: {reason}. Check the network and "
            "dataset.url, or set dataset.path to a complete copy of ARC-V1-Feb2018.zip."
        ) from error

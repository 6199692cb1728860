"""Write a report's files without overwriting or deleting anything that a user wrote or edited."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from cds.storage.files import open_atomic, translate_write_errors
from cds.storage.hashing import compute_file_hash

_MANIFEST_NAME = ".manifest.json"
# cds 0.1.0 listed its files here, without their hashes and without its index.html.
_OLD_MANIFEST_NAME = ".written"


def write_files(
    directory: Path, contents: Mapping[str, Iterable[bytes]]
) -> tuple[dict[str, Path], list[str]]:
    """Returns the path written for each file name, and notes on the preserved files."""
    with translate_write_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        notes = _back_up_old_report(directory)
        previous = _read_manifest(directory)
        hashes = {name: previous[name] for name in _find_unedited(directory, previous)}
        paths = {name: _choose_path(directory / name, hashes) for name in contents}
        try:
            for name, path in paths.items():
                hashes[path.name] = _write_chunks(path, contents[name])
            # An earlier report's table would be mistaken for a current one.
            for name in hashes.keys() - {path.name for path in paths.values()}:
                (directory / name).unlink(missing_ok=True)
                del hashes[name]
        finally:
            _write_chunks(directory / _MANIFEST_NAME, [json.dumps(hashes, indent=2).encode()])
    for name, path in paths.items():
        if path.name != name:
            notes.append(f"Kept your {name}, and wrote the current one as {path.name}.")
    outdated = previous.keys() - contents.keys() - hashes.keys()
    notes += [
        f"Kept your {name}, which is not part of this report."
        for name in sorted(outdated)
        if (directory / name).exists()
    ]
    return paths, notes


def _read_manifest(directory: Path) -> dict[str, str]:
    """Without a valid manifest, every existing file counts as the user's."""
    try:
        manifest = json.loads((directory / _MANIFEST_NAME).read_bytes())
    except FileNotFoundError, ValueError:
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _find_unedited(directory: Path, hashes: Mapping[str, str]) -> list[str]:
    return [
        path.name
        for path in _list_regular_files(directory, hashes)
        if compute_file_hash(path) == hashes[path.name]
    ]


def _list_regular_files(directory: Path, names: Iterable[str]) -> list[Path]:
    """Scans `directory`, so that no name from a manifest can reach outside it."""
    expected_names = set(names)
    paths = (path for path in directory.iterdir() if path.name in expected_names)
    return [path for path in paths if path.is_file(follow_symlinks=False)]


def _choose_path(path: Path, unedited_hashes: Mapping[str, str]) -> Path:
    while path.exists(follow_symlinks=False) and path.name not in unedited_hashes:
        path = path.with_suffix(f".new{path.suffix}")
    return path


def _write_chunks(path: Path, chunks: Iterable[bytes]) -> str:
    """Returns the content's hash."""
    hasher = hashlib.sha256()
    with open_atomic(path) as file:
        for chunk in chunks:
            hasher.update(chunk)
            file.write(chunk)
    return hasher.hexdigest()


def _back_up_old_report(directory: Path) -> list[str]:
    """Moves the files of cds 0.1.0 to a subdirectory, as no hash proves that they are unedited.

    That version wrote its manifest last, so a newer file has been edited, and stays in place.
    """
    manifest = directory / _OLD_MANIFEST_NAME
    if not manifest.is_file():
        return []
    names = [*manifest.read_text("utf-8", errors="replace").splitlines(), "index.html"]
    written_time = manifest.stat().st_mtime_ns
    candidates = (directory / f"previous.{number}" for number in count(1))
    backup_directory = next(path for path in candidates if not path.exists())
    backup_directory.mkdir()
    for path in _list_regular_files(directory, [*names, _OLD_MANIFEST_NAME]):
        if path.stat().st_mtime_ns <= written_time:
            path.move_into(backup_directory)
    return [f"Moved the report of an earlier cds version to {backup_directory}."]

"""Progress bars that are hidden for short steps, and throttled when stderr is not a terminal."""

import sys
from collections.abc import Iterable

from tqdm import tqdm

_BAR_FORMAT = "{desc} {percentage:3.0f}%|{bar:24}| {n_fmt}/{total_fmt}, {remaining} left"


def track_progress(
    description: str, items: Iterable[object] | None = None, total: int | None = None
) -> tqdm:
    return tqdm(items, desc=description, total=total, bar_format=_BAR_FORMAT, **get_tqdm_options())


def get_tqdm_options() -> dict[str, float | bool]:
    refresh_seconds = 0.2 if sys.stderr.isatty() else 15
    return {
        "delay": max(1, refresh_seconds),
        "mininterval": refresh_seconds,
        "maxinterval": 30,
        "smoothing": 0,
        "leave": False,
    }

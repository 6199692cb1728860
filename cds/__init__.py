"""Curriculum Demonstration Selection."""

from typing import TYPE_CHECKING

from cds.errors import UserError

if TYPE_CHECKING:
    from cds.api import Demonstrations

__version__ = "0.1.0"
__all__ = ["Demonstrations", "UserError"]


def __getattr__(name: str) -> "type[Demonstrations]":
    # Imported lazily, because the sandbox and the graders import this package and do not need the API.
    if name != "Demonstrations":
        raise AttributeError(f"module 'cds' has no attribute {name!r}")
    from cds.api import Demonstrations

    return Demonstrations

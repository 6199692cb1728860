"""Reject secrets in settings, which are written to run directories and to W&B."""

import re

from cds.errors import UserError

_SECRET_KEY = re.compile(r"api_?key$", re.IGNORECASE)
_SECRET_TEXT = re.compile(
    r"https?://(?:[^/\s]*@|\S*[?&][\w-]*(?:key|token|signature)=)|api_?key=", re.IGNORECASE
)


def reject_credentials(settings: object) -> None:
    """`settings` is a resolved config, or a list of command-line arguments."""
    if _contains_secret(settings):
        raise UserError(
            "A setting contains a password or key, which would be saved with the run. "
            "Remove it, and put a server's key in the environment variable OPENAI_API_KEY."
        )


def _contains_secret(node: object) -> bool:
    match node:
        case dict():
            return any(
                _SECRET_KEY.search(str(key)) or _contains_secret(value)
                for key, value in node.items()
            )
        case list():
            return any(map(_contains_secret, node))
        case _:
            return bool(_SECRET_TEXT.search(str(node)))

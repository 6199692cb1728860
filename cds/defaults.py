"""The location of conf/, which holds every default, and of the user's cache."""

from functools import cache
from pathlib import Path

import platformdirs
import yaml

from cds.types import Record

_PACKAGE_DIR = Path(__file__).resolve().parent
# A wheel has conf/ inside the package, and a checkout has it beside the package.
CONF_DIR = (
    _PACKAGE_DIR / "conf" if (_PACKAGE_DIR / "conf").is_dir() else _PACKAGE_DIR.parent / "conf"
)
CACHE_DIR = platformdirs.user_cache_dir("cds")


@cache
def load_primary_config() -> Record:
    """Returns conf/config.yaml, with its interpolations unresolved. Callers must not modify it."""
    config: Record = yaml.safe_load((CONF_DIR / "config.yaml").read_bytes())
    return config

"""Keep the libraries' progress bars, logs and known warnings out of the terminal."""

import logging
import os
import sys
import warnings

_ENVIRONMENT_DEFAULTS = (
    ("TRANSFORMERS_VERBOSITY", "error"),
    ("DATASETS_VERBOSITY", "critical"),
    ("HF_HUB_VERBOSITY", "error"),
    ("HF_DATASETS_DISABLE_PROGRESS_BARS", "1"),
)
# The start of each message that a user cannot act on. Every other warning is shown.
_IGNORED_WARNINGS = (
    # matplotlib, for a name in a script that its default font lacks.
    r"Glyph \d+ .* missing from font",
    # openpyxl, for formatting and validation rules, which are not cell values.
    r"Workbook contains no default style",
    r".* extension is not supported and will be removed",
)


def configure_library_output() -> None:
    for name, value in _ENVIRONMENT_DEFAULTS:
        os.environ.setdefault(name, value)
    logging.raiseExceptions = False  # W&B's log handler prints a traceback per line on a full disk.
    if not sys.warnoptions:
        for message in _IGNORED_WARNINGS:
            warnings.filterwarnings("ignore", message)

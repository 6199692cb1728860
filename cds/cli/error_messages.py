"""Translate the exceptions that bad input causes into one or two sentences."""

import errno
import re

from hydra.errors import HydraException
from omegaconf.errors import (
    GrammarParseError,
    InterpolationResolutionError,
    MissingMandatoryValue,
    OmegaConfBaseException,
)
from yaml import YAMLError

from cds.errors import UserError, get_first_line

INPUT_ERRORS = (UserError, HydraException, OmegaConfBaseException, YAMLError, OSError)
"""Any other exception is shown with its traceback."""

_MISSING_LAUNCHER = re.compile(r"Could not find 'hydra/launcher/(joblib|submitit)")
_UNKNOWN_OPTION = re.compile(r"Could not override '(.*?)'")
_UNKNOWN_CHOICE = re.compile(
    r"Could not find '(\w+)/(.*?)'\s+Available options in '\w+':(.*?)Config", re.DOTALL
)


def format_error(error: Exception) -> str:
    match error:
        case UserError():
            return str(error)
        case OSError() if error.filename:
            return f"Cannot use {error.filename}: {error.strerror}. Check the path, its permissions and the free space."
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return "The disk is full. Free some space, and run the same command again."
        case MissingMandatoryValue():
            return f"{error.full_key} is not set. Add {error.full_key}=... to the command."
        case _ if _is_interpolation_error(error):
            return (
                f"{get_first_line(error.__cause__ or error)}. `${{` starts an interpolation: "
                "write `\\${` for the text itself."
            )
        case YAMLError():
            return f"A config file is not valid YAML: {' '.join(str(error).split())}"
        case _:
            return _format_hydra_error(error)


def _is_interpolation_error(error: Exception) -> bool:
    error_types = (InterpolationResolutionError, GrammarParseError)
    return isinstance(error, error_types) or isinstance(error.__cause__, error_types)


def _format_hydra_error(error: Exception) -> str:
    message = str(error)
    if match := _MISSING_LAUNCHER.search(message):
        return (
            f"This launcher is not installed. Install the extra: pip install 'cds-icl[{match[1]}]'."
        )
    if match := _UNKNOWN_OPTION.match(message):
        return f"There is no option {match[1]}. See --help for the options, and --cfg job for the current ones."
    if match := _UNKNOWN_CHOICE.search(message):
        return f"There is no {match[1]} called {match[2]}. Choose one of: {', '.join(match[3].split())}."
    if isinstance(error, HydraException) and "override_grammar" in message:
        return (
            f"Cannot parse the command line: {get_first_line(error)}. "
            "Write key=value, or key=\"'text'\" for symbols."
        )
    cause = get_first_line(error.__cause__) if error.__cause__ else ""
    return f"{message.strip()} {cause}".strip()

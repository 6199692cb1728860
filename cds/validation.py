"""Validate settings against annotations, with errors that name the command line's keys."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from cds.errors import UserError
from cds.types import Record


class StrictModel(BaseModel):
    model_config = ConfigDict(
        extra="forbid", coerce_numbers_to_str=True, arbitrary_types_allowed=True
    )


def call_validated[Result](
    target: Callable[..., Result], key: str, settings: Record, **objects: object
) -> Result:
    """Calls `target` with `settings`, validated against its annotations, and with `objects` as they are."""
    annotations = get_type_hints(
        target.__init__ if inspect.isclass(target) else target, include_extras=True
    )
    fields: Record = {}
    config = StrictModel.model_config.copy()
    for name, parameter in inspect.signature(target).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            config["extra"] = "allow"
        elif parameter.kind != parameter.VAR_POSITIONAL:
            annotation = Any if name in objects else annotations.get(name, Any)
            fields[name] = (
                annotation,
                ... if parameter.default is parameter.empty else parameter.default,
            )
    with translate_validation_errors(key):
        arguments = create_model(key, __config__=config, **fields)(**settings, **objects)
    return target(**dict(arguments))


@contextmanager
def translate_validation_errors(key_prefix: str = "") -> Iterator[None]:
    """Raises a `UserError` that names the first invalid key."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors()[0]
        key_parts = [str(part) for part in problem["loc"] if str(part).isidentifier()]
        key = ".".join(filter(None, [key_prefix, *key_parts]))
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            raise UserError(f"There is no option {key}. See --help for the options.") from error
        if problem["type"] == "missing":
            raise UserError(f"{key} is not set. Give it a value.") from error
        reason = problem["msg"].removeprefix("Value error, ")
        raise UserError(
            f"{key}={problem['input']} is not valid: {reason[0].lower()}{reason[1:]}."
        ) from error

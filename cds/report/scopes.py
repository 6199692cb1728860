"""Name the subset that each run evaluated, such as `limit=50`, however its command was spelt."""

import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from cds.defaults import load_primary_config
from cds.report.results import Result
from cds.runs.metrics import group_by


@dataclass(frozen=True)
class _Option:
    name: str
    get_effect: Callable[[Result], Hashable]
    """Equal for two runs of a dataset on which this option had the same effect."""
    is_effective: Callable[[Result, int], bool]
    """False if the run would be the same without this value."""


def _overrides_token_limit(result: Result, value: int) -> bool:
    dataset_limit = result.run.record.config["dataset"].get("max_new_tokens")
    return result.identity.max_new_tokens == value and value != dataset_limit


_OPTIONS = (
    _Option(
        "limit",
        get_effect=lambda result: result.identity.data.questions_hash,
        is_effective=lambda result, value: result.identity.data.questions == value,
    ),
    _Option(
        "pool_limit",
        get_effect=lambda result: result.identity.data.pool_hash if result.k else result,
        is_effective=lambda result, value: result.identity.data.pool == value,
    ),
    _Option(
        "max_new_tokens",
        get_effect=lambda result: result.identity.max_new_tokens,
        is_effective=_overrides_token_limit,
    ),
)


def assign_scopes(results: Sequence[Result]) -> None:
    values_by_option = {option.name: _normalize_option(results, option) for option in _OPTIONS}
    default_seeds = load_primary_config()["seeds"]
    for result in results:
        scope: dict[str, object] = {
            name: values[result] for name, values in values_by_option.items()
        }
        scope["seeds"] = None if result.identity.seeds == default_seeds else result.identity.seeds
        result.scope = frozendict(
            (name, json.dumps(scope[name], separators=(",", ":")))
            for name in ("limit", "pool_limit", "seeds", "max_new_tokens")
            if scope[name] is not None
        )


def _normalize_option(results: Sequence[Result], option: _Option) -> dict[Result, int | None]:
    """Gives one value to all runs that evaluated the same subset.

    A value without effect is dropped, unless it has one on other runs: with `limit=2000`,
    all 1,172 questions of ARC belong in one table with 2,000 of MATH.
    """

    def get_value(result: Result) -> int | None:
        value: int | None = result.run.record.config[option.name]
        return value

    def has_effect(result: Result) -> bool:
        value = get_value(result)
        return value is not None and option.is_effective(result, value)

    groups = group_by(results, lambda result: (result.dataset, option.get_effect(result))).values()
    effective_values = {get_value(group[0]) for group in groups if all(map(has_effect, group))}
    normalised: dict[Result, int | None] = {}
    for group in groups:
        candidates = {get_value(result) for result in group} & effective_values
        normalised |= dict.fromkeys(group, min(filter(None, candidates), default=None))
    return normalised

"""Measure the runtimes of programs, and the runtime range of a task's reference solutions."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from cds.grading.programs.execution import Tests, call_program, verify_program
from cds.grading.sandbox.client import Sandbox
from cds.grading.sandbox.protocol import Status

# Per program. A slow program has a small relative error, and needs fewer repetitions.
_TIME_BUDGET_SECONDS = 0.05
# Each round keeps this many references at each extreme, if within this ratio of that extreme.
_ELIMINATION_ROUNDS = ((7, 1.4), (5, 1.2), (4, 1.15), (3, 1.1), (2, 1.05))


@dataclass(frozen=True)
class ReferenceRange:
    """The fastest and the slowest passing reference: indices into `Tests.references`, and times."""

    indices: list[int]
    seconds: list[float]


def measure_reference_range(sandbox: Sandbox, tests: Tests) -> ReferenceRange | None:
    """Return None if no reference passes."""
    samples: dict[int, list[float]] = {}
    for index, reference in enumerate(tests.references):
        result = verify_program(sandbox, tests, reference)
        if result.status == Status.OK:
            samples[index] = [result.seconds]
    if not samples:
        return None

    range_ratio = max(samples.values())[0] / min(samples.values())[0]
    for keep_count, max_ratio in _ELIMINATION_ROUNDS:
        series = [(tests.references[index], times) for index, times in samples.items()]
        _append_samples(sandbox, tests, series, 1 + _get_repetition_count(range_ratio) // 14)
        runtimes = {index: _estimate_runtime(times) for index, times in samples.items()}
        ranked = sorted(runtimes, key=runtimes.__getitem__)
        fastest, slowest = runtimes[ranked[0]], runtimes[ranked[-1]]
        samples = {
            index: samples[index]
            for index in sorted({*ranked[:keep_count], *ranked[-keep_count:]})
            if not fastest * max_ratio < runtimes[index] < slowest / max_ratio
        }
        range_ratio = slowest / fastest

    # Measure the two extremes again, because their earlier samples have selection bias.
    indices = [ranked[0], ranked[-1]]
    extremes = [tests.references[index] for index in indices]
    fastest, slowest = measure_runtimes(sandbox, tests, extremes, range_ratio)
    return ReferenceRange(indices, [fastest, max(fastest, slowest) if len(ranked) > 1 else fastest])


def measure_runtimes(
    sandbox: Sandbox,
    tests: Tests,
    programs: Sequence[str],
    range_ratio: float,
) -> list[float]:
    """`range_ratio`, the slowest reference's time over the fastest's, sets the repetition count."""
    series: list[tuple[str, list[float]]] = [(program, []) for program in programs]
    _append_samples(sandbox, tests, series, _get_repetition_count(range_ratio))
    return [_estimate_runtime(times) for _, times in series]


def _append_samples(
    sandbox: Sandbox,
    tests: Tests,
    series: Sequence[tuple[str, list[float]]],
    repetition_count: int,
) -> None:
    """Interleave the programs, so that drift in the machine's speed affects them equally."""
    for _ in range(repetition_count):
        for program, times in series:
            if sum(times) < _TIME_BUDGET_SECONDS:
                result = call_program(sandbox, tests, program)
                succeeded = result.status == Status.OK
                times.append(result.seconds if succeeded else sandbox.settings.cpu_seconds)


def _get_repetition_count(range_ratio: float) -> int:
    """Beyond's error is the timing error divided by the range, so a narrow range needs more."""
    return round(min(100, 4 + 12 / max(0.1, range_ratio - 1) ** 2))


def _estimate_runtime(samples: Sequence[float]) -> float:
    """Return the mean of the faster half: interference only adds time, and the minimum is noisy."""
    return fmean(sorted(samples)[: (len(samples) + 1) // 2])

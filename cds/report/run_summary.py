"""The summary that is printed after each run."""

from collections.abc import Mapping, Sequence

from cds.report import terminal
from cds.report.dataset_names import get_dataset_name
from cds.report.table import Row, Table, format_score
from cds.runs.diagnosis import diagnose_run
from cds.runs.directory import Run
from cds.runs.records import GroupMetrics, Metrics, PartitionSummary, RunRecord, TokenCost

_MAX_SEED_COLUMNS = 5


def print_run(run: Run) -> None:
    record = run.record
    terminal.print_heading(_format_title(record))
    if isinstance(record.metrics, TokenCost):
        notes = _describe_cost(record.metrics)
    else:
        table = _create_breakdown_table(run.metrics)
        terminal.print_sections(table, table.sections)
        notes = ["", *_describe_answers(run.metrics)]
        notes += [line for diagnosis in diagnose_run(run) for line in diagnosis.format_lines()]
    notes += _describe_omitted_data(record)
    if record.partitions:
        partitions = ", ".join(map(_format_partition, record.partitions))
        notes.append(f"Partitions (difficulty: size): {partitions}")
    terminal.print_lines([*notes, f"Run directory: {run.directory}"])


def _describe_omitted_data(record: RunRecord) -> list[str]:
    """Counts the rows that the loader left out, and the examples that could not be selected."""
    notes = [
        f"Rows left out of the {role}: {_format_counts(counts)}."
        for role, counts in (record.left_out_rows or {}).items()
        if counts
    ]
    if record.unplaced_examples:
        notes.append(
            f"{record.unplaced_examples:,} of {record.identity.data.pool:,} pool examples "
            "have no difficulty, and were never selected."
        )
    return notes


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items())


def _format_title(record: RunRecord) -> str:
    identity = record.identity
    words: list[str | None] = list((record.labels | {"dataset": get_dataset_name(record)}).values())
    if identity.model:
        prompt_format = "chat template" if identity.model.chat else "plain text"
        words += [f"k={identity.k}", identity.order, prompt_format]
        words += ["by likelihood"] if identity.scoring == "likelihood" else []
    return ", ".join(filter(None, words))


def _create_breakdown_table(metrics: Metrics) -> Table:
    primary, *secondary = metrics.scores
    all_seeds = list(metrics.samples_per_seed)
    seeds = all_seeds[:_MAX_SEED_COLUMNS] if len(all_seeds) > 1 else []
    by_difficulty = {f"difficulty {level}": g for level, g in metrics.by_difficulty.items()}
    groups: list[dict[str, GroupMetrics]] = [{"all": metrics}, metrics.by_subject, by_difficulty]
    sections = [
        [_create_breakdown_row(label, group, seeds) for label, group in section.items()]
        for section in groups
        if section
    ]
    columns = ["", "n", f"{primary} %", *(f"seed {seed}" for seed in seeds)]
    columns += [f"{metric} %" for metric in secondary]
    return Table("breakdown", "", columns, label_count=1, sections=sections)


def _create_breakdown_row(label: str, group: GroupMetrics, seeds: Sequence[str]) -> Row:
    primary, *secondary = (format_score(score, std_width=5) for score in group.scores.values())
    per_seed = next(iter(group.scores.values())).per_seed
    seed_cells = [f"{per_seed[seed]:.2f}" if seed in per_seed else "-" for seed in seeds]
    return [label.replace("_", " "), str(group.questions), primary, *seed_cells, *secondary]


def _describe_answers(metrics: Metrics) -> list[str]:
    notes = [
        f"Of {metrics.samples:,} answers: {metrics.unparsed:,} unparsed, "
        f"{_format_count(metrics.hit_length_limit)} hit the length limit.",
        *_describe_dropped_demonstrations(metrics),
    ]
    if metrics.macro_f1:
        notes.append(f"Macro-F1: {format_score(metrics.macro_f1)}.")
    if metrics.failures:
        notes.append(f"Failures: {_format_counts(metrics.failures)}.")
    if metrics.grader_timed_out:
        notes.append(
            f"Grading timed out on {metrics.grader_timed_out:,} answers, which count as wrong."
        )
    if metrics.samples != metrics.questions * len(metrics.samples_per_seed):
        sizes = (f"seed {seed} has {size}" for seed, size in metrics.samples_per_seed.items())
        notes.append(f"The seeds do not cover the same questions: {', '.join(sizes)}.")
    return notes


def _describe_cost(cost: TokenCost) -> list[str]:
    return [
        f"{cost.prompts:,} prompts. The longest has {cost.longest_prompt_tokens:,} tokens.",
        *_describe_dropped_demonstrations(cost),
        f"Input: {cost.prompt_tokens:,} tokens. "
        f"Output: at most {cost.most_completion_tokens:,} tokens.",
    ]


def _describe_dropped_demonstrations(metrics: Metrics | TokenCost) -> list[str]:
    if not metrics.lost_demonstrations:
        return []
    return [
        f"{metrics.lost_demonstrations:,} prompts dropped {metrics.dropped_demonstrations:,} "
        "demonstrations in all to fit the context length."
    ]


def _format_count(count: int | None) -> str:
    return "an unknown number" if count is None else f"{count:,}"


def _format_partition(partition: PartitionSummary) -> str:
    bounds = (
        f"{bound:.4g}" if isinstance(bound, float) else str(bound)
        for bound in (partition.easiest, partition.hardest)
    )
    return f"{'–'.join(dict.fromkeys(bounds))}: {partition.size}"

"""A finished run, with the names under which a report shows it."""

from dataclasses import dataclass

from cds.defaults import load_primary_config
from cds.report.observations import Observations
from cds.report.statistics import Scores
from cds.runs.directory import Run
from cds.runs.records import Identity, Metrics
from cds.types import Record


@dataclass(eq=False)
class Result:
    """`collect_results` sets the fields that have defaults, which depend on the other runs."""

    run: Run
    observations: Observations
    dataset: str = ""
    """The dataset's name, or a custom dataset's file."""
    scope: frozendict[str, str] = frozendict()
    """The values of `limit`, `pool_limit`, `seeds` and `max_new_tokens` that had an effect."""
    model_variant: str = ""
    """The model, and each of its settings on which runs differ."""
    protocol: str = ""
    """The dataset settings on which runs differ. Models are averaged only where it is equal."""
    model_label: str = ""
    """`model_variant` and `protocol`."""
    selector_label: str = ""
    """The selector, and each of its settings on which runs differ."""
    label: str = ""
    """`selector_label`, with `k` and the scope where they vary. Unique within `group_key`."""

    @property
    def identity(self) -> Identity:
        return self.run.record.identity

    @property
    def metrics(self) -> Metrics:
        return self.run.metrics

    @property
    def model(self) -> str:
        return self.run.record.labels.get("model", "imported completions")

    @property
    def selector(self) -> str:
        """The selector's name, for every retriever and measurer."""
        labels = self.run.record.labels
        if "selector" not in labels:
            return labels["completions"]
        for name in ("zero_shot", "uniform", "cds_random"):
            if labels["selector"].partition("_by_")[0] == name:
                return name
        return str(self.selector_config.get("name") or labels["selector"].partition("_by_")[0])

    @property
    def selector_config(self) -> Record:
        """Empty if the run used no selector."""
        return self.run.record.config["selector"] if self.k else {}

    @property
    def order(self) -> str:
        return self.identity.order or "shuffled"

    @property
    def k(self) -> int | None:
        return self.identity.k

    @property
    def question_scope(self) -> str:
        return self.format_scope("limit", "max_new_tokens")

    @property
    def group_key(self) -> tuple[str, str, str]:
        """Equal for runs with the same questions, model, template and grader."""
        return self.dataset, self.question_scope, self.model_label

    @property
    def setting(self) -> str:
        """`k` and the scope, as overrides."""
        k = "" if self.k is None else f"k={self.k}"
        return f"{k} {self.format_scope(*self.scope)}".strip()

    @property
    def nondefault_setting(self) -> str:
        has_default_k = self.k == load_primary_config()["k"]
        return self.format_scope(*self.scope) if has_default_k else self.setting

    @property
    def primary_metric(self) -> str:
        return next(iter(self.metrics.scores))

    @property
    def primary_scores(self) -> Scores:
        return self.observations.scores[self.primary_metric]

    @property
    def mean_score(self) -> float:
        return self.metrics.scores[self.primary_metric].mean

    @property
    def tokens_per_question(self) -> float | None:
        """Prompt and completion tokens for one seed. None if either count is unknown."""
        metrics = self.metrics
        if metrics.prompt_tokens is None or metrics.completion_tokens is None:
            return None
        return (metrics.prompt_tokens + metrics.completion_tokens) / metrics.samples

    @property
    def mean_demonstration_count(self) -> float:
        """The demonstrations that a prompt kept after it was fitted to the context length."""
        return (self.k or 0) - (self.metrics.dropped_demonstrations or 0) / self.metrics.samples

    def format_scope(self, *names: str) -> str:
        return " ".join(f"{name}={self.scope[name]}" for name in names if name in self.scope)

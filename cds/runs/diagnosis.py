"""Explain a run in which many answers are unparsed or cut off."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cds.runs.directory import Run
from cds.runs.records import Identity, Sample

_MIN_FRACTION = 0.1
_EXCERPT_CHARACTER_COUNT = 300


@dataclass(frozen=True)
class Diagnosis:
    """`reply` is an excerpt of one of the `count` affected completions."""

    kind: Literal["unparsed", "cut_off"]
    count: int
    question_id: str
    reply: str
    advice: str

    def format_lines(self) -> list[str]:
        subject = "A cut-off reply" if self.kind == "cut_off" else "An unparsed reply"
        return [f"{subject} (question {self.question_id}): {self.reply!r}", self.advice]


def diagnose_run(run: Run) -> list[Diagnosis]:
    """Returns a diagnosis for each kind that affects at least a tenth of the samples."""
    metrics, identity = run.metrics, run.record.identity
    min_count = _MIN_FRACTION * metrics.samples
    if max(metrics.unparsed, metrics.hit_length_limit or 0) < min_count:
        return []
    samples = list(run.read_samples())
    cut_off = [sample for sample in samples if sample.finish_reason == "length"]
    unparsed = [
        sample
        for sample in samples
        if sample.prediction is None and sample.finish_reason in ("stop", None)
    ]
    diagnoses = []
    if len(cut_off) >= min_count:
        diagnoses.append(_create_diagnosis("cut_off", cut_off, _advise_on_length(identity)))
    if len(unparsed) >= min_count:
        advice = _advise_on_format(identity, "label" in unparsed[0].details)
        diagnoses.append(_create_diagnosis("unparsed", unparsed, advice))
    return diagnoses


def _create_diagnosis(
    kind: Literal["unparsed", "cut_off"], samples: Sequence[Sample], advice: str
) -> Diagnosis:
    sample = next((sample for sample in samples if sample.prediction is None), samples[0])
    reply, half = sample.completion.strip(), _EXCERPT_CHARACTER_COUNT // 2 - 2
    if len(reply) > _EXCERPT_CHARACTER_COUNT:
        reply = f"{reply[:half]} … {reply[-half:]}"
    return Diagnosis(kind, len(samples), sample.id, reply, advice)


def _advise_on_length(identity: Identity) -> str:
    if identity.model is None:
        return "Generate the completions again with a higher length limit."
    advice = f"Increase max_new_tokens={identity.max_new_tokens}"
    if not identity.model.chat:
        return f"{advice}, or add the text that should end an answer to dataset.template.stop."
    is_hosted = (identity.model.model_extra or {}).get("hosted")
    option = "backend.extra_body" if is_hosted else "model.chat_template_kwargs"
    return f"{advice}, or reduce the model's reasoning with {option}."


def _advise_on_format(identity: Identity, has_labels: bool) -> str:
    if has_labels:
        return "List the labels with {labels} in dataset.template.instruction, or use scoring=likelihood."
    if identity.dataset.get("choices") or str(identity.dataset.get("_target_")).endswith(".Arc"):
        return "Ask for the choice's letter in dataset.template.instruction, or use scoring=likelihood."
    advice = "State the answer's format in dataset.template.instruction"
    has_answer_type = "answer_type" in identity.dataset
    return f"{advice}, and check dataset.answer_type." if has_answer_type else f"{advice}."

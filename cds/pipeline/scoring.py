"""The two values of `scoring`: what each requests from the model, and how it turns completions into samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from cds.generation.model import Model
from cds.generation.prompting import PromptTokenizer
from cds.grading.grader import AnswerGrader, get_gold_label
from cds.grading.likelihood import grade_choices
from cds.grading.reasoning import THINK, remove_reasoning
from cds.pipeline.prompts import CasePrompt, render_response
from cds.runs.records import CompletionRecord, Sample
from cds.runtime.progress import track_progress
from cds.storage.hashing import stable_hash
from cds.types import Completion, Decoding, Example, FallibleScorer, Request, Score, Stop, Task

_BLOCKED_FINISH_REASONS = ("refusal", "content_filter")


@dataclass(frozen=True)
class GenerationScorer:
    """Requests one completion for each prompt, which the task grades."""

    task: Task
    model: Model
    prompt_tokenizer: PromptTokenizer
    temperature: float
    top_p: float

    @property
    def max_generated_tokens(self) -> int:
        return self.prompt_tokenizer.max_new_tokens

    def build_requests(self, prompts: Sequence[CasePrompt]) -> list[Request]:
        """A chat model's reply runs to the end of its turn, and the grader applies the stops."""
        stop = Stop() if self.model.uses_chat else self.task.stop
        decoding = Decoding(self.max_generated_tokens, stop, self.temperature, self.top_p)
        return [_build_request(prompt, decoding) for prompt in prompts]

    def score_completions(
        self, prompts: Sequence[CasePrompt], completions: Sequence[Completion]
    ) -> list[Sample]:
        completions = list(map(self._restore_reasoning_opener, completions))
        records = list(map(_create_completion_record, prompts, completions, strict=True))
        return grade_completions(self.task, [prompt.case.question for prompt in prompts], records)

    def _restore_reasoning_opener(self, completion: Completion) -> Completion:
        """If the prompt opened the reasoning block, cut-off reasoning would look like a reply."""
        markers = self.model.chat_template.reasoning_markers if self.model.uses_chat else None
        if not (markers and self.model.chat_template.opens_reasoning):
            return completion
        is_reasoning = completion.finish_reason == "length" or markers.closer in completion.text
        if not is_reasoning or completion.text.lstrip().startswith((markers.opener, THINK.opener)):
            return completion
        return replace(completion, text=f"{markers.opener}\n{completion.text}")


@dataclass(frozen=True)
class LikelihoodScorer:
    """Requests the log-likelihood of each choice of each prompt."""

    task: Task
    prompt_tokenizer: PromptTokenizer
    max_generated_tokens = 0

    def build_requests(self, prompts: Sequence[CasePrompt]) -> list[Request]:
        requests = []
        for prompt in prompts:
            question = prompt.case.question
            requests += self.prompt_tokenizer.build_likelihood_requests(
                prompt.tokenized_prompt,
                self.render_choices(question),
                terminate=_needs_terminator(question),
            )
        return requests

    def score_completions(
        self, prompts: Sequence[CasePrompt], completions: Sequence[Completion]
    ) -> list[Sample]:
        log_likelihoods = (completion.log_likelihood or 0.0 for completion in completions)
        grader = get_answer_grader(self.task)
        samples = []
        for prompt in prompts:
            question = prompt.case.question
            choice_count = len(question.metadata["choices"])
            score = grade_choices(question, list(islice(log_likelihoods, choice_count)))
            if question.metadata.get("answer_type") == "label":
                label = get_gold_label(question, score.prediction)
                score = replace(score, details={**score.details, "label": label})
            if grader:
                score = grader.metric.add_to_score(score, question)
            record = _create_completion_record(
                prompt, Completion(score.prediction or "", "stop", 0)
            )
            samples.append(_create_sample(record, question, score))
        return samples

    def render_choices(self, question: Example) -> list[str]:
        choices = question.metadata["choices"]
        return [render_response(self.task, replace(question, answer=choice)) for choice in choices]


type Scorer = GenerationScorer | LikelihoodScorer


def check_can_score(task: Task, questions: Sequence[Example]) -> None:
    if isinstance(task, FallibleScorer):
        task.check_can_score(questions)
    grader = get_answer_grader(task)
    if grader:
        grader.metric.check_can_score(questions[0])


def grade_completions(
    task: Task, questions: Sequence[Example], records: Sequence[CompletionRecord]
) -> list[Sample]:
    questions_by_id = {question.id: question for question in questions}
    samples = []
    for record in track_progress("Grading", records):
        question = questions_by_id[record.id]
        # An imported completion may continue past its stop sequence.
        reply = remove_reasoning(record.completion)
        if record.finish_reason == "length" and Stop(task.stop.strings).find_end(reply) is not None:
            record = record.model_copy(update={"finish_reason": "stop"})
        samples.append(_create_sample(record, question, _score_record(task, question, record)))
    return samples


def _score_record(task: Task, question: Example, record: CompletionRecord) -> Score:
    if record.finish_reason in _BLOCKED_FINISH_REASONS:
        score = task.score(question, "")
        return replace(score, details={**score.details, "failure": record.finish_reason})
    if not get_answer_grader(task):
        reply = remove_reasoning(record.completion)
        return task.score(question, reply[: task.stop.find_end(reply)])
    score = task.score(question, record.completion)
    source = score.details.get("answer_source")
    is_solution_text = source == "conclusion" or (source == "reply" and task.stop.answer_header)
    if record.finish_reason == "length" and is_solution_text:
        return task.score(question, "")  # A solution that was cut off concludes nothing.
    return score


def get_answer_grader(task: Task) -> AnswerGrader | None:
    """A task without one gets a reply that has no reasoning and is cut at the task's stop."""
    grader = getattr(task, "grader", None)
    return grader if isinstance(grader, AnswerGrader) else None


def _build_request(prompt: CasePrompt, decoding: Decoding) -> Request:
    case, tokenized_prompt = prompt.case, prompt.tokenized_prompt
    seed = stable_hash(case.seed, case.question.id, "generate") if decoding.temperature else 0
    return Request(tokenized_prompt.prompt, tokenized_prompt.tokens, decoding, seed)


def _needs_terminator(question: Example) -> bool:
    """Without one, a choice is never more likely than its prefix. ARC keeps lm-eval's protocol."""
    answer_type, choices = question.metadata.get("answer_type"), question.metadata["choices"]
    if answer_type != "choice":
        return answer_type == "label"
    return any(longer.startswith(choice) for choice, longer in pairwise(sorted(set(choices))))


def _create_completion_record(prompt: CasePrompt, completion: Completion) -> CompletionRecord:
    return CompletionRecord(
        **prompt.to_record().to_dict(),
        completion=completion.text,
        finish_reason=completion.finish_reason,
        completion_tokens=completion.token_count,
    )


def _create_sample(record: CompletionRecord, question: Example, score: Score) -> Sample:
    fields = {
        "subject": question.metadata.get("subject"),
        "difficulty": question.metadata.get("difficulty"),
        "answer": question.answer,
        "prediction": score.prediction,
        "correct": score.correct,
        "scores": dict(score.metrics),
        "grader_timed_out": score.timed_out,
    }
    return Sample.model_validate(record.to_dict() | fields | dict(score.details))

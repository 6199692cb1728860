"""Turn selected demonstrations into tokenised prompts that fit the model's context length."""

from collections.abc import Sequence
from dataclasses import dataclass

from cds.generation.model import Model
from cds.generation.prompting import PromptTokenizer, TokenizedPrompt
from cds.runs.records import PromptRecord
from cds.selection.demonstrations import Case
from cds.types import Example, Task


@dataclass(frozen=True)
class CasePrompt:
    case: Case
    tokenized_prompt: TokenizedPrompt

    def to_record(self) -> PromptRecord:
        ids = [example.id for example in self.case.demonstrations]
        kept_indices = self.tokenized_prompt.demonstration_indices
        dropped_indices = sorted(set(range(len(ids))).difference(kept_indices))
        return PromptRecord(
            seed=self.case.seed,
            id=self.case.question.id,
            demonstrations=[ids[index] for index in kept_indices],
            dropped=[ids[index] for index in dropped_indices],
            prompt_tokens=len(self.tokenized_prompt.tokens),
        )

    def to_record_with_text(self, model: Model) -> PromptRecord:
        """Returns a line of prompts.jsonl."""
        prompt = self.tokenized_prompt.prompt
        fields = self.to_record().to_dict() | {"prompt": model.render_prompt(prompt)}
        if model.uses_chat:
            fields["messages"] = model.build_messages(prompt)
        return PromptRecord.model_validate(fields)


@dataclass(frozen=True)
class PromptBuilder:
    task: Task
    prompt_tokenizer: PromptTokenizer

    def check_can_prompt(self, questions: Sequence[Example]) -> None:
        """Raises the tokenizer's and the context length's errors before any pool is embedded."""
        self.prompt_tokenizer.validate_settings()
        self.prompt_tokenizer.check_questions_fit(
            self.task.prompt([], question) for question in questions
        )

    def build_prompts(self, cases: Sequence[Case]) -> list[CasePrompt]:
        prompts = [self.task.prompt(case.demonstrations, case.question) for case in cases]
        drop_orders = [case.drop_order for case in cases]
        tokenized_prompts = self.prompt_tokenizer.tokenize_prompts(prompts, drop_orders)
        return list(map(CasePrompt, cases, tokenized_prompts, strict=True))


def render_response(task: Task, example: Example) -> str:
    """Returns the text that follows the question when `example` is a demonstration."""
    return task.prompt([example], example).demonstrations[0][1]

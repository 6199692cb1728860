"""Run the job's model on the pool, for measurers. The completions are cached like any others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cds.errors import UserError
from cds.generation.model import Model
from cds.generation.prompting import PromptTokenizer
from cds.pipeline.generation import CachedGenerator
from cds.pipeline.prompts import PromptBuilder, render_response
from cds.pipeline.scoring import Scorer, check_can_score
from cds.selection.demonstrations import Strategy
from cds.selection.retrievers import Fixed
from cds.selection.selectors import TopK
from cds.types import Example, Task


@dataclass(frozen=True)
class ModelSolver:
    """Implements `cds.types.Solver`."""

    task: Task
    model: Model
    prompt_builder: PromptBuilder
    generator: CachedGenerator
    scorer: Scorer

    def losses(self, examples: Sequence[Example]) -> list[tuple[float, int]]:
        prompt_tokenizer = PromptTokenizer(self.model, 1)
        prompts = prompt_tokenizer.tokenize_prompts(
            [self.task.prompt([], example) for example in examples]
        )
        requests = [
            prompt_tokenizer.build_likelihood_requests(
                prompt, [render_response(self.task, example)], truncate=True
            )[0]
            for prompt, example in zip(prompts, examples, strict=True)
        ]
        return [
            (-(completion.log_likelihood or 0.0), completion.token_count or 1)
            for completion in self.generator.complete_requests(requests)
        ]

    def failure_rates(self, examples: Sequence[Example], attempts: int, shots: int) -> list[float]:
        try:
            check_can_score(self.task, examples)
        except UserError as error:
            raise UserError(
                f"measurer=failure_rate cannot score this pool, so choose another. {error}"
            ) from error
        # All examples get the same demonstrations: their rates are comparable, and the prefix is computed once.
        cases = Strategy(TopK(Fixed())).select_cases(examples, examples, shots, range(attempts))
        prompts = self.prompt_builder.build_prompts(cases)
        completions = self.generator.complete_requests(self.scorer.build_requests(prompts))
        samples = self.scorer.score_completions(prompts, completions)
        failure_counts = Counter(sample.id for sample in samples if not sample.correct)
        return [failure_counts[example.id] / attempts for example in examples]

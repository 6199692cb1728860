"""Load a job's questions and pool."""

from collections import Counter
from dataclasses import dataclass

from cds.errors import UserError
from cds.selection.subsets import deduplicate_by_id, deduplicate_candidates, sample_stratified
from cds.tasks.split import Split
from cds.types import Example, MultipleChoice, Task


class SplitCache:
    """Loads each split of a task once. The jobs of a sweep share it."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._splits: dict[str, Split] = {}

    def get_or_load(self, split: str) -> Split:
        if split not in self._splits:
            examples = self.task.load(split)
            _check_examples(examples, split)
            distinct = deduplicate_by_id(examples)
            left_out_rows = examples.left_out_rows if isinstance(examples, Split) else {}
            repeated_count = len(examples) - len(distinct)
            self._splits[split] = Split(distinct, **left_out_rows, repeated_question=repeated_count)
        return self._splits[split]


@dataclass(frozen=True)
class DataSource:
    """Without a `train_split`, the pool is empty."""

    splits: SplitCache
    test_split: str
    train_split: str | None
    limit: int | None
    pool_limit: int | None
    use_cloze: bool

    def load_questions(self) -> list[Example]:
        return sample_stratified(self.load_split(self.test_split), self.limit)

    def load_pool(self) -> list[Example]:
        if self.train_split is None:
            return []
        return sample_stratified(
            deduplicate_candidates(self.load_split(self.train_split)), self.pool_limit
        )

    def count_left_out_rows(self) -> dict[str, dict[str, int]]:
        """Returns the non-zero counts by reason, for the questions and the pool, before any limit."""
        counts = {"questions": Counter(self.splits.get_or_load(self.test_split).left_out_rows)}
        if self.train_split is not None:
            counts["pool"] = Counter(self.splits.get_or_load(self.train_split).left_out_rows)
            examples = self.load_split(self.train_split)
            repeated_count = len(examples) - len(deduplicate_candidates(examples))
            counts["pool"]["repeated_question"] += repeated_count
        return {role: dict(+by_reason) for role, by_reason in counts.items() if by_reason.total()}

    def load_split(self, split: str) -> list[Example]:
        task, examples = self.splits.task, self.splits.get_or_load(split)
        if self.use_cloze and isinstance(task, MultipleChoice):
            return [task.as_cloze(example) for example in examples]
        return examples


def _check_examples(examples: list[Example], split: str) -> None:
    """Rows may repeat an id only if they also repeat its question."""
    if not examples:
        raise UserError(
            f"The {split} split is empty. Check the dataset's files and the split's name."
        )
    questions_by_id: dict[str, str] = {}
    for example in examples:
        question = example.normalised_question
        if questions_by_id.setdefault(example.id, question) != question:
            raise UserError(
                f"Two questions of the {split} split have the id {example.id}. Give each a unique id."
            )

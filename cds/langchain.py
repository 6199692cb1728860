"""A LangChain example selector. It needs the `langchain` extra."""

from langchain_core.example_selectors import BaseExampleSelector

from cds.api import Demonstrations
from cds.types import Record


class ExampleSelector(BaseExampleSelector):
    """The prompt's input variables are the pool's question columns, or else `input_key` names the question.

    FewShotPromptTemplate formats its examples a second time, so their braces are doubled. Turn `escape_braces` off for
    FewShotChatMessagePromptTemplate or a template that is not an f-string.
    """

    def __init__(
        self,
        demonstrations: Demonstrations,
        input_key: str | None = None,
        escape_braces: bool = True,
    ) -> None:
        self._demonstrations = demonstrations
        self._input_key = input_key
        self._escape_braces = escape_braces

    def add_example(self, example: dict[str, str]) -> None:
        self._demonstrations.add([example])

    def select_examples(self, input_variables: dict[str, str]) -> list[Record]:
        examples = self._demonstrations.select(
            input_variables[self._input_key] if self._input_key else input_variables
        )
        if not self._escape_braces:
            return examples
        return [
            {name: _escape_braces_in(value) for name, value in example.items()}
            for example in examples
        ]


def _escape_braces_in(value: object) -> object:
    return (
        str(value).replace("{", "{{").replace("}", "}}")
        if isinstance(value, str | list | dict)
        else value
    )

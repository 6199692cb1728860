"""Banking77, from the Hub or from its authors' CSV files, whose label column has another name."""

from pathlib import Path
from typing import Any

from cds.tasks.custom.task import Custom
from cds.tasks.template import Template
from cds.validation import call_validated


class Banking77(Custom):
    """`options` are those of `dataset=custom`."""

    def __init__(self, template: Template, answer: str | None = None, **options: Any) -> None:
        if answer is None:
            path = options.get("path")
            train = Path(str(path), "train.csv") if path else Path(str(options["train"]))
            is_authors_copy = train.suffix == ".csv" and train.expanduser().is_file()
            answer = "category" if is_authors_copy else "label_text"
        call_validated(super().__init__, "dataset", options | {"answer": answer}, template=template)

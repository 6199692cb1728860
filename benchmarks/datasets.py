"""Convert Banking77, SNIPS, COGS and NL2Bash from their authors' files to `dataset=custom` files.

    python -m benchmarks.datasets SOURCE_DIRECTORY OUTPUT_DIRECTORY

SOURCE_DIRECTORY has a subdirectory of each name. Each dataset gets train.jsonl, validation.jsonl
and test.jsonl, which share no question. The validation questions come from the authors' train split.
"""

import argparse
import csv
import gzip
import json
import re
from collections.abc import Iterable
from pathlib import Path

from cds.storage.hashing import stable_hash
from cds.types import Example

type Pairs = list[tuple[str, str]]
"""Questions and their answers."""


def read_banking77(directory: Path) -> tuple[Pairs, Pairs]:
    """Underscores in labels become spaces, which halves their tokens."""

    def read_split(name: str) -> Pairs:
        with (directory / name).open(newline="", encoding="utf-8") as file:
            rows = csv.DictReader(file)
            return [(row["text"], row["category"].replace("_", " ")) for row in rows]

    return read_split("train.csv"), read_split("test.csv")


def read_snips(directory: Path) -> tuple[Pairs, Pairs]:
    """The answer is a JSON object of the slots. The authors' validate split is the test split."""

    def read_split(prefix: str) -> Pairs:
        pairs = []
        for path in sorted(directory.glob(f"{prefix}_*.json")):
            if not path.stem.endswith("_full"):
                [utterances] = json.loads(path.read_bytes()).values()
                pairs += [_convert_utterance(utterance["data"]) for utterance in utterances]
        return pairs

    return read_split("train"), read_split("validate")


def _convert_utterance(spans: list[dict[str, str]]) -> tuple[str, str]:
    slots: dict[str, list[str]] = {}
    for span in spans:
        if "entity" in span:
            slots.setdefault(span["entity"].replace("_", " "), []).append(span["text"].strip())
    answer = {name: values if len(values) > 1 else values[0] for name, values in slots.items()}
    return "".join(span["text"] for span in spans), json.dumps(answer, ensure_ascii=False)


def read_cogs(directory: Path) -> tuple[Pairs, Pairs]:
    """`like . agent ( x _ 1 , Mila )` becomes `like.agent(x1, Mila)`, which has fewer tokens."""

    def read_split(name: str) -> Pairs:
        path = directory / name
        data = (
            path.read_bytes() if path.exists() else gzip.decompress(Path(f"{path}.gz").read_bytes())
        )
        rows = [line.split("\t") for line in data.decode().splitlines()]
        return [
            (sentence, re.sub(r" ([.(]) | ([),;])", r"\1\2", form.replace("x _ ", "x")))
            for sentence, form, case in rows
            if case != "primitive"
        ]

    return read_split("train.tsv"), read_split("test.tsv")


def read_nl2bash(directory: Path) -> tuple[Pairs, Pairs]:
    """It has no splits, so a tenth of the descriptions are the test split."""
    descriptions, commands = (
        (directory / name).read_text(encoding="utf-8").removesuffix("\n").split("\n")
        for name in ("all.nl", "all.cm")
    )
    pairs = _shuffle_unique(zip(descriptions, commands, strict=True))
    return pairs[len(pairs) // 10 :], pairs[: len(pairs) // 10]


READERS = {
    "banking77": read_banking77,
    "snips": read_snips,
    "cogs": read_cogs,
    "nl2bash": read_nl2bash,
}


def _normalize_question(question: str) -> str:
    return Example("", question, "", "").normalised_question


def _shuffle_unique(pairs: Iterable[tuple[str, str]], excluded: Pairs | None = None) -> Pairs:
    """Keeps the first answer of each question that is not in `excluded`, in a fixed random order."""
    excluded_keys = {_normalize_question(question) for question, _ in excluded or []}
    pair_by_key: dict[str, tuple[str, str]] = {}
    for question, answer in pairs:
        pair = " ".join(question.split()), answer.strip()
        pair_by_key.setdefault(_normalize_question(question), pair)
    keys = sorted(pair_by_key.keys() - excluded_keys, key=lambda key: stable_hash(key, "convert"))
    return [pair_by_key[key] for key in keys]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--train", type=int, default=1500, help="the maximum pool size")
    parser.add_argument("--validation", type=int, default=500)
    parser.add_argument("--test", type=int, default=300)
    arguments = parser.parse_args()
    for name, read_splits in READERS.items():
        train, test = read_splits(arguments.source_directory / name)
        train = _shuffle_unique(train, excluded=test)
        splits = {
            "validation": train[: arguments.validation],
            "train": train[arguments.validation :][: arguments.train],
            "test": _shuffle_unique(test)[: arguments.test],
        }
        directory = arguments.output_directory / name
        directory.mkdir(parents=True, exist_ok=True)
        for split, pairs in splits.items():
            lines = [
                json.dumps({"question": question, "answer": answer}) for question, answer in pairs
            ]
            (directory / f"{split}.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")
        print(name, {split: len(pairs) for split, pairs in splits.items()})


if __name__ == "__main__":
    main()

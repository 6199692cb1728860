"""Read an ARC-Challenge split: questions from its JSON Lines file, school grades from its CSV."""

import re
from pathlib import Path
from string import ascii_uppercase

from cds.errors import UserError
from cds.storage.jsonl import read_jsonl
from cds.tasks.arc_archive import find_split_file
from cds.tasks.multiple_choice import format_question
from cds.tasks.tables.cells import check_unicode, format_cell, normalize_column_name
from cds.tasks.tables.delimited import read_delimited_rows
from cds.tasks.tables.rows import ColumnSpec
from cds.types import Example, Record

_GRADE_COLUMNS = ("questionID", "schoolGrade")

type _GradesById = dict[str, int | None]


def load_examples(directory: Path, split: str) -> list[Example]:
    questions_path = find_split_file(directory, split, "jsonl")
    grades_path = find_split_file(directory, split, "csv")
    grades = _read_grades(grades_path)
    records = read_jsonl(questions_path)
    examples = [_parse_record(location, row, grades, grades_path) for location, row in records]
    missing_ids = sorted(grades.keys() - {example.id for example in examples})
    if missing_ids:
        raise UserError(
            f"{questions_path} lacks {len(missing_ids)} of the questions in {grades_path.name}, "
            f"such as {missing_ids[0]}. Restore it, or remove the same questions from both files."
        )
    return examples


def _parse_record(location: str, record: Record, grades: _GradesById, grades_path: Path) -> Example:
    try:
        question_id = record["id"].strip()
        stem = format_cell(record["question"]["stem"])
        choices = record["question"]["choices"]
        texts = [format_cell(choice["text"]) for choice in choices]
        # Some questions label their choices 1 to 4. Prompts always use letters.
        labels = [str(choice["label"]).strip().upper() for choice in choices]
        answer_index = labels.index(str(record["answerKey"]).strip().upper())
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"{location} is not an ARC question. The required fields are id, question.stem, "
            "question.choices, and an answerKey that equals one choice's label."
        ) from error
    if not (stem and all(texts)):
        raise UserError(f"{location} has an empty question or choice. Restore it.")
    check_unicode(location, "".join([question_id, stem, *texts]))
    if question_id not in grades:
        raise UserError(
            f"{grades_path} has no row for question {question_id}. "
            "Use the .csv and .jsonl files of the same ARC release."
        )
    return Example(
        id=question_id,
        question=format_question(stem, texts),
        solution=f"The correct choice is: {texts[answer_index]}",
        answer=ascii_uppercase[answer_index],
        metadata={"difficulty": grades[question_id], "choices": texts},
    )


def _read_grades(path: Path) -> _GradesById:
    grades: _GradesById = {}
    column_spec = ColumnSpec(_GRADE_COLUMNS, require_full_rows=True)
    keys = [normalize_column_name(column) for column in _GRADE_COLUMNS]
    # Only ids and grades are read. They are ASCII in any encoding that a spreadsheet saves.
    for location, cells in read_delimited_rows(path, column_spec, decode_errors="replace"):
        question_id, text = (str(cells[key]).strip() for key in keys)
        match = re.fullmatch(r"(\d+)(?:[.,]0+)?|", text)
        grade = int(match[1]) if match and text else None
        if not match or grades.setdefault(question_id, grade) != grade:
            raise UserError(
                f"{location} has an invalid or conflicting schoolGrade {text[:40]!r} for "
                f"{question_id}. Use one integer per question."
            )
    return grades

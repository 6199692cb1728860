"""Render a table as Markdown, LaTeX or CSV."""

import csv
import io
import re

from cds.report.table import Bold, Quoted, Row, Table, replace_control_characters

_NUMBER = re.compile(r"[-+]?\d[\d,.]*(?: ± [\d.]+)?")
_LATEX_ESCAPES = str.maketrans(
    {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}
    | {symbol: f"{{{symbol}}}" for symbol in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
    }
)


def render_markdown(table: Table) -> str:
    alignments = [":--" if table.is_text_column(i) else "--:" for i in range(len(table.columns))]
    body = (row for rows in table.sections for row in table.blank_repeated_labels(rows))
    rows = [map(_escape_markdown, table.columns), alignments]
    rows += [map(_escape_markdown, row) for row in body]
    parts = [
        f"### {_escape_markdown(table.title)}",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        _escape_markdown(table.note),
    ]
    if table.commands:
        code_lines = (f"    {replace_control_characters(command)}" for command in table.commands)
        parts += ["To fill the missing cells:", "\n".join(code_lines)]
    return "\n\n".join(filter(None, parts)) + "\n"


def render_latex(table: Table) -> str:
    alignments = "".join("l" if table.is_text_column(i) else "r" for i in range(len(table.columns)))
    caption = _escape_latex(f"{table.title}. {table.note}".strip())
    body = []
    for rows in table.sections:
        body += [r"\midrule", *map(_render_latex_row, table.blank_repeated_labels(rows))]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        *(f"% To fill a missing cell: {replace_control_characters(c)}" for c in table.commands),
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{caption}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _render_latex_row(table.columns),
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def render_csv(table: Table) -> str:
    content = io.StringIO()
    rows = [table.columns, *(row for rows in table.sections for row in rows)]
    csv.writer(content).writerows(map(_escape_formula, row) for row in rows)
    return "\ufeff" + content.getvalue()  # Without a byte order mark, Excel misreads ±.


def _escape_markdown(cell: str) -> str:
    text = re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", replace_control_characters(cell))
    emphasis = {Bold: "**", Quoted: "*"}.get(type(cell), "")
    return text and f"{emphasis}{text}{emphasis}"


def _escape_latex(cell: str) -> str:
    text = replace_control_characters(cell).translate(_LATEX_ESCAPES)
    command = {Bold: r"\textbf", Quoted: r"\textit"}.get(type(cell))
    return f"{command}{{{text}}}" if command else text


def _render_latex_row(row: Row) -> str:
    return " & ".join(map(_escape_latex, row)) + r" \\"


def _escape_formula(cell: str) -> str:
    """A spreadsheet evaluates a cell that starts with an operator, unless a quote precedes it."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
    return replace_control_characters(f"'{cell}" if is_formula else cell)

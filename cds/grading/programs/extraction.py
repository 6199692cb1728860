"""Extract the program from a completion."""

import ast
import re
from collections.abc import Sequence
from textwrap import dedent, indent

from cds.grading.reasoning import remove_reasoning

MAX_COMPLETION_CHARACTERS = 100_000
_MAX_SOLUTION_BLOCKS = 20

_FENCE = re.compile(r"(?m)^[ \t]*(?:```|~~~|\[/?PYTHON\]).*\n?|```(?:python3?|py)?[ \t]*$")
_SOLUTION_CLASS = re.compile(r"(?m)^[ \t]*class Solution\b.*:")
_DEFINITION_NODES = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)


def parse_module(source: str) -> ast.Module | None:
    """Return None if `source` is not valid Python."""
    try:
        return ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def extract_program(completion: str, starter_code: str) -> str | None:
    """Return the last block that implements the starter code's method, with its imports and helpers.

    Prose and usage examples are removed. A block without a class line completes `starter_code`.
    """
    reply = remove_reasoning(completion)[:MAX_COMPLETION_CHARACTERS]
    text = re.sub(r"\r\n?", "\n", reply).replace("\xa0", " ")
    # A base model's first line follows the header's colon, often after a space.
    blocks = [dedent(block) for block in _FENCE.split(re.sub(r"\A (?=\S)", "", text))]
    method_name = starter_code.rpartition("    def ")[2].partition("(")[0]
    method = re.compile(rf"(?m)^[ \t]*def {re.escape(method_name)}\(self\b")
    indices = [
        index
        for index, block in enumerate(blocks)
        if _SOLUTION_CLASS.search(block) or method.search(block)
    ]
    for index in reversed(indices[-_MAX_SOLUTION_BLOCKS:]):
        program = _assemble_program(starter_code, blocks, index)
        if program and _implements_method(program, method_name):
            return program
    later_blocks = blocks[indices[-1] + 1 :] if indices else blocks
    programs = (_complete_body(starter_code, block) for block in later_blocks if block.strip())
    program = next(filter(None, programs), None)
    return (
        _assemble_program(starter_code, blocks, indices[0]) if indices and not program else program
    )


def _assemble_program(starter_code: str, blocks: Sequence[str], index: int) -> str | None:
    block = blocks[index]
    if _SOLUTION_CLASS.search(block):
        solution: str | None = _strip_usage_examples(_strip_prose(block))
    else:
        solution = _complete_methods(starter_code, block)
    drafts_removed = (part for part in blocks[:index] if not _SOLUTION_CLASS.search(part))
    helpers = filter(_has_only_definitions, drafts_removed)
    return solution and "\n\n".join(part.strip("\n") for part in [*helpers, solution]).rstrip()


def _implements_method(program: str, method_name: str) -> bool:
    """False for a quote of the starter code, and for a block that does not parse."""
    module = parse_module(program)
    return module is not None and any(
        isinstance(node, ast.FunctionDef)
        and node.name == method_name
        and not all(map(_is_placeholder, node.body))
        for node in ast.walk(module)
    )


def _is_placeholder(statement: ast.stmt) -> bool:
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_constant or isinstance(statement, ast.Pass | ast.Raise)


def _complete_methods(starter_code: str, block: str) -> str | None:
    """`block` has methods and no class line. Its first line may have lost its indentation."""
    class_header, block = starter_code.rpartition("    def ")[0], block.strip("\n")
    # With the wrong indentation, a second method can parse as a function inside the first.
    later_method = re.search(r"\n([ \t]+)def \w+\(self\b", block)
    restored = dedent(later_method[1] + block) if later_method else block
    programs = [class_header + indent(methods, " " * 4) for methods in (block, restored)]
    best_program = max(programs, key=_count_methods)
    return best_program.rstrip() if _count_methods(best_program) else None


def _count_methods(program: str) -> int:
    """Return 0 if `program` does not parse, or does not end with a class."""
    module = parse_module(program)
    solution = module.body[-1] if module and module.body else None
    if not isinstance(solution, ast.ClassDef):
        return 0
    return sum(isinstance(node, ast.FunctionDef) for node in solution.body)


def _complete_body(starter_code: str, block: str) -> str | None:
    """`block` is the method's body, whose first line may have lost its indentation."""
    block = block.strip("\n")
    for body in (" " * 8 + block, indent(block, " " * 8)):
        module = parse_module(f"{starter_code}\n{body}")
        # One line of prose can parse, and an unindented line would end the class.
        ends_in_class = module is not None and isinstance(module.body[-1], ast.ClassDef)
        if ends_in_class and re.search(r"\breturn\b|=", block):
            return f"{starter_code}\n{body}".rstrip()
    return None


def _has_only_definitions(block: str) -> bool:
    module = parse_module(block)
    if not (module and module.body):
        return False
    return all(isinstance(node, (*_DEFINITION_NODES, ast.Assign)) for node in module.body)


def _strip_prose(block: str) -> str:
    """Remove unparsable lines before and after the class. Syntax errors inside it are kept."""
    lines = block.split("\n")
    class_index = next(index for index, line in enumerate(lines) if _SOLUTION_CLASS.match(line))
    indentation = lines[class_index][: -len(lines[class_index].lstrip())]
    lines = [line.removeprefix(indentation) for line in lines]
    boundaries = [index for index, line in enumerate(lines) if _starts_top_level_statement(line)]

    def is_valid_start(index: int) -> bool:
        preamble = "\n".join([*lines[index:class_index], "class Solution: pass"])
        return index == class_index or parse_module(preamble) is not None

    start = next(filter(is_valid_start, boundaries))
    ends = [len(lines), *(index for index in reversed(boundaries) if index > class_index)]
    candidates = ("\n".join(lines[start:end]) for end in ends)
    return next(filter(parse_module, candidates), "\n".join(lines[start : ends[-1]]))


def _starts_top_level_statement(line: str) -> bool:
    return bool(line[:1].strip()) and not line.startswith(("#", ")", "]", "}"))


def _strip_usage_examples(program: str) -> str:
    """Also remove prose that parses as Python, such as `Explanation` or `Time: O(n)`."""
    module = parse_module(program)
    if not module:
        return program
    lines = program.split("\n")
    in_example = False
    for node in module.body:
        if isinstance(node, _DEFINITION_NODES):
            continue
        in_example |= _instantiates_solution(node)
        is_bare_expression = isinstance(node, ast.Expr) and not isinstance(node.value, ast.Call)
        is_bare_annotation = isinstance(node, ast.AnnAssign) and node.value is None
        if in_example or is_bare_expression or is_bare_annotation:
            span = range(node.lineno - 1, node.end_lineno or node.lineno)
            lines[span.start : span.stop] = [""] * len(span)
    return "\n".join(lines)


def _instantiates_solution(statement: ast.stmt) -> bool:
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(isinstance(call.func, ast.Name) and call.func.id == "Solution" for call in calls)

"""Find code fences and LaTeX boxes in a reply, in time linear in its length."""

import re
from typing import NamedTuple

_FENCE_LINE = re.compile(r"(?m)(?:^[ \t]*|(?<=[:.] ))(`{3,}+|~{3,}+)[ \t]*+([\w+#.-]*+)[ \t]*+$")
_BOX_COMMAND = r"\\(?:boxed|fbox)(?![a-zA-Z])\s*+"
_BOX_TOKEN = re.compile(rf"({_BOX_COMMAND}\{{?)|\\.|[{{}}]", re.DOTALL)
_UNBRACED_ARGUMENT = re.compile(r"-?\w+(?:\.\d+)?")


class Span(NamedTuple):
    """`start` and `end` include the delimiters."""

    start: int
    end: int
    content: str
    language: str = ""


def find_fences(text: str) -> list[Span]:
    """An unclosed fence extends to the end of `text`."""
    fences = []
    position = 0
    while opener := _FENCE_LINE.search(text, position):
        closer = re.compile(rf"(?m){opener[1][0]}{{{len(opener[1])},80}}[ \t]*+$").search(
            text, opener.end()
        )
        content_end, position = closer.span() if closer else (len(text), len(text))
        content = text[opener.end() : content_end].rstrip().lstrip("\n")
        fences.append(Span(opener.start(), position, content, opener[2].lower()))
    return fences


def find_boxes(text: str) -> list[Span]:
    """Return the outermost boxes. An unclosed box has no content."""
    boxes = []
    depth = start = content_start = 0
    for token in _BOX_TOKEN.finditer(text):
        if depth:
            depth += (token[0] == "{" or bool(token[1] and token[1].endswith("{"))) - (
                token[0] == "}"
            )
            if not depth:
                boxes.append(Span(start, token.end(), text[content_start : token.start()].strip()))
        elif token[1] and token[1].endswith("{"):
            depth, start, content_start = 1, token.start(), token.end()
        elif token[1]:
            argument = _UNBRACED_ARGUMENT.match(text, token.end())
            boxes.append(
                Span(token.start(), (argument or token).end(), argument[0] if argument else "")
            )
    return [*boxes, Span(start, len(text), "")] if depth else boxes


def remove_boxes(text: str) -> str:
    """Replace each box by its content."""
    parts, position = [], 0
    for box in find_boxes(text):
        parts += [text[position : box.start], box.content]
        position = box.end
    return "".join([*parts, text[position:]])

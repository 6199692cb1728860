"""The markers that delimit a model's reasoning, and its removal from a reply."""

import re
from typing import NamedTuple


class ReasoningMarkers(NamedTuple):
    opener: str
    closer: str


THINK = ReasoningMarkers("<think>", "</think>")
HARMONY = ReasoningMarkers("<|channel|>analysis<|message|>", "<|channel|>final<|message|>")
REASONING_MARKERS = (
    THINK,
    HARMONY,
    ReasoningMarkers("[THINK]", "[/THINK]"),
    ReasoningMarkers("<|channel>thought", "<channel|>"),
    ReasoningMarkers("<|START_THINKING|>", "<|END_THINKING|>"),
    ReasoningMarkers("<|begin_of_thought|>", "<|end_of_thought|>"),
    ReasoningMarkers("◁think▷", "◁/think▷"),
    *(
        ReasoningMarkers(f"<{name}>", f"</{name}>")
        for name in ("thinking", "thought", "reasoning", "seed:think")
    ),
)

_OPENERS = "|".join(re.escape(markers.opener) for markers in REASONING_MARKERS)
_OPENER_LINE = re.compile(rf"(?im)^[ \t]*(?:{_OPENERS})")
_CLOSER = re.compile("|".join(re.escape(markers.closer) for markers in REASONING_MARKERS), re.I)
_CONTROL_TOKEN = re.compile(r"<\|\w{1,30}\|>")


def remove_reasoning(completion: str) -> str:
    """Returns the text after the last reasoning block. An unclosed block extends to the end.

    A closer needs no opener, because a chat template may open the block in the prompt.
    """
    *reasoning, reply = _CLOSER.split(completion)
    reply = _OPENER_LINE.split(reply, maxsplit=1)[0]
    return _CONTROL_TOKEN.sub("", reply).lstrip("\r\n") if reasoning else reply


def join_reasoning(reasoning: str, reply: str | None) -> str:
    """Returns one completion. Without a `reply`, the reasoning block is left unclosed."""
    opened = f"{THINK.opener}\n{reasoning.strip()}"
    return opened if reply is None else f"{opened}\n{THINK.closer}\n\n{reply.lstrip(chr(10))}"

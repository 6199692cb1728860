"""Stored completions of format 1 are found only while these keys, directory names and lines stay the same."""

from array import array

import pytest

from cds.generation.completion_cache import CompletionCache, compute_cache_key
from cds.types import Completion, Decoding, Prompt, Request, Stop

PROMPT = Prompt((("Q: 1 + 1\nA:", " 2"),), "Q: é × 2\nA:", "\n\n", "Add.")
TOKENS = array("i", [1, 17, 70_000])
STOP = Stop(("\n### Question",), "### Extracted Answer:")
MODEL = {
    "name": "org/model",
    "remote_code": False,
    "backend": "local",
    "revision": "abc",
    "dtype": "float32",
}
DIRECTORY = "b746031119592fd5bba2a57b78e08a10"
ENTRIES = {
    "greedy": (
        Request(PROMPT, TOKENS, Decoding(64, STOP)),
        Completion(" é\n4", "stop", 3),
        b'df84a4b0e7ec371beb98572b1538efad 367757a3 [" \\u00e9\\n4", "stop", 3, null]\n',
    ),
    "sampled": (
        Request(PROMPT, TOKENS, Decoding(8, Stop(), 0.2, 0.95), seed=2**63 + 5),
        Completion("x", "length", None),
        b'dd52dd2483bc8efce5ecb2041a540102 2462b451 ["x", "length", null, null]\n',
    ),
    "likelihood": (
        Request(PROMPT, TOKENS, Decoding(2), continuation=array("i", [5, 6])),
        Completion("", "stop", 2, -1.25),
        b'9eb86ea394b4c31a7b5cdff965424651 4053c059 ["", "stop", 2, -1.25]\n',
    ),
}


@pytest.mark.parametrize("name", ENTRIES)
def test_a_completion_is_written_in_format_1(name, tmp_path):
    request, completion, expected_line = ENTRIES[name]
    with CompletionCache(tmp_path, MODEL).open_writer() as add:
        add(compute_cache_key(request), completion)
    [path] = tmp_path.glob("*/*.log")
    assert (path.parent.name, path.read_bytes()) == (DIRECTORY, expected_line)


@pytest.mark.parametrize("name", ENTRIES)
def test_a_line_of_format_1_is_read(name, tmp_path):
    request, expected_completion, line = ENTRIES[name]
    (tmp_path / DIRECTORY).mkdir()
    (tmp_path / DIRECTORY / "1-a.log").write_bytes(line)
    key = compute_cache_key(request)
    assert CompletionCache(tmp_path, MODEL).read_completions({key}) == {key: expected_completion}

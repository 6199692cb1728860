from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cds.generation.engine.detokenizer import Detokenizer
from cds.generation.engine.sequence import SequenceState
from cds.types import Completion, Decoding, Request, Stop
from tests import tiny


def create_detokenizer(tokenizer):
    return Detokenizer(SimpleNamespace(tokenizer=tokenizer, eos_token_ids={tokenizer.eos_token_id}))


def append_until_finished(tokens, decoding, detokenizer):
    state = SequenceState(0, Request(None, [1], decoding), detokenizer)
    for token in tokens:
        state.append_token(token)
        if state.completion:
            break
    return state


@pytest.mark.parametrize("sentencepiece", [False, True])
@pytest.mark.parametrize(
    ("generated", "max_new_tokens", "expected_text", "expected_reason"),
    [
        ("    return a . b , c</s> more", 99, "    return a . b , c", "stop"),
        (" x\n\ny\n### Question: z", 99, " x\n\ny", "stop"),
        (" Answer: 42\nmore", 99, " Answer: 42", "stop"),
        ("zzzzzz", 3, "zzz", "length"),
    ],
)
def test_output_is_decoded_unchanged_up_to_its_stop(
    sentencepiece, generated, max_new_tokens, expected_text, expected_reason
):
    tokenizer = tiny.tokenizer(sentencepiece, clean_up_tokenization_spaces=True)
    tokens = tokenizer.encode("#" + generated)[len(tokenizer.encode("#")) :]
    decoding = Decoding(max_new_tokens, Stop(("\n### Question",), "Answer:"))
    state = append_until_finished(tokens, decoding, create_detokenizer(tokenizer))
    assert state.completion == Completion(expected_text, expected_reason, len(state.output_tokens))


@given(
    st.lists(
        st.sampled_from(["\n", " ", "é", "終", "わ", "Answer:", "### Question", "4"]),
        min_size=1,
        max_size=12,
    ),
    st.sampled_from([None, "", "Answer:", "終"]),
)
def test_a_sequence_stops_at_the_first_token_that_completes_a_stop(parts, answer_header):
    tokenizer = tiny.tokenizer()
    tokens = tokenizer.encode("".join(parts), add_special_tokens=False)
    detokenizer = create_detokenizer(tokenizer)
    stop = Stop(("\n### Question", "わé"), answer_header)
    stopped_counts = [
        count
        for count in range(len(tokens) + 1)
        if stop.find_end(detokenizer.decode(tokens[:count])) is not None
    ]
    state = append_until_finished(tokens, Decoding(999, stop), detokenizer)
    assert (state.completion and state.completion.token_count) == min(stopped_counts, default=None)

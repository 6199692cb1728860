import json
from array import array

import pytest

from cds.errors import UserError
from cds.generation.local import Local
from cds.generation.model import Model
from cds.generation.prompting import PromptTokenizer
from cds.selection.demonstrations import Case
from cds.types import Example, Prompt, Stop
from tests import tiny
from tests.helpers import create_job, read_samples, write_lines

SWITCH = "{% if enable_thinking is false %}<think>\n\n</think>\n\n{% endif %}"
OPENER = "{% if add_generation_prompt %}<think>\n{% endif %}"
PROMPT = Prompt((("Q1", " A1"),), "Q2", instruction="Do.", system="Be brief.")


@pytest.fixture
def create_model(tmp_path):
    def create(template=tiny.CHAT_TEMPLATE, special_tokens=(), **settings):
        words = tiny.tokenizer(chat_template=template)
        words.add_special_tokens({"additional_special_tokens": list(special_tokens)})
        return Model(str(tiny.save_model(tmp_path / "model", words=words)), **settings)

    return create


def test_a_template_that_inserts_the_date_gives_a_fixed_prompt(create_model):
    template = "{% if strftime_now is defined %}{{ strftime_now('%d %b %Y') }}{% endif %}"
    model = create_model(template + tiny.CHAT_TEMPLATE)
    assert model.render_prompt(PROMPT).startswith("26 Jul 2024[system]")


@pytest.mark.parametrize(
    "template",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
        + tiny.CHAT_TEMPLATE,
        tiny.CHAT_TEMPLATE.replace("in messages", "in messages if m.role != 'system'"),
    ],
)
def test_without_a_system_role_the_message_precedes_the_first_question(create_model, template):
    assert (
        create_model(template)
        .render_prompt(PROMPT)
        .startswith("[user]\nBe brief.\n\nDo.\n\nQ1</s>")
    )
    assert PROMPT.as_text() == "Be brief.\n\nDo.\n\nQ1 A1\n\nQ2"


@pytest.mark.parametrize(
    ("suffix", "settings", "expected"),
    [
        ("", {}, 96),
        ("", {"reasoning": True}, 512),
        (OPENER, {}, 512),
        (SWITCH, {}, 512),
        (SWITCH, {"chat_template_kwargs": {"enable_thinking": False}}, 96),
    ],
)
def test_a_reasoning_model_gets_a_higher_default_limit(create_model, suffix, settings, expected):
    model = create_model(tiny.CHAT_TEMPLATE + suffix, **settings)
    assert PromptTokenizer(model, 96, is_default_limit=True).max_new_tokens == expected
    assert PromptTokenizer(model, 96).max_new_tokens == 96


def test_an_unused_template_variable_is_rejected(create_model):
    with pytest.raises(UserError, match="no variable 'enable_thinkin'"):
        create_model(
            tiny.CHAT_TEMPLATE + SWITCH, chat_template_kwargs={"enable_thinkin": False}
        ).render_prompt(PROMPT)


@pytest.mark.parametrize("suffix", [OPENER, SWITCH])
def test_choices_are_scored_after_the_reasoning_block_with_their_terminator(create_model, suffix):
    model = create_model(tiny.CHAT_TEMPLATE + suffix)
    prompt_tokenizer = PromptTokenizer(model, 32)
    [prompt] = prompt_tokenizer.tokenize_prompts([PROMPT])
    [request] = prompt_tokenizer.build_likelihood_requests(prompt, [" lost card"], terminate=True)
    assert model.tokenizer.decode(list(request.tokens)).endswith(
        "[assistant]\n<think>\n\n</think>\n\n"
    )
    assert model.tokenizer.decode(list(request.continuation)) == "lost card</s>"


def test_no_label_is_a_prefix_of_another_by_likelihood(tmp_path, model_directory):
    rows = [
        {"question": f"q{n}", "answer": ["lost card", "lost card abroad"][n % 2]} for n in range(12)
    ]
    data = ["dataset=custom", f"dataset.train={write_lines(tmp_path / 'a.jsonl', rows)}"]
    job = create_job(*data, f"model.name={model_directory}", "scoring=likelihood")
    question = job.data.load_questions()[0]
    case = Case(0, question, ())
    requests = job.scorer.build_requests(job.prompt_builder.build_prompts([case]))
    texts = [job.model.tokenizer.decode(list(request.continuation)) for request in requests]
    assert texts == [" lost card\n", " lost card abroad\n"]


def test_add_bos_token_in_tokenizer_config_gives_one_bos(tmp_path):
    directory = tiny.save_model(tmp_path / "model")
    for name, fields in [
        ("tokenizer.json", {"post_processor": None}),
        ("tokenizer_config.json", {"add_bos_token": True}),
    ]:
        path = directory / name
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))
    [prompt] = PromptTokenizer(Model(str(directory)), 8).tokenize_prompts([PROMPT])
    assert prompt.tokens[:1] == array("i", [1]) and prompt.tokens.count(1) == 1


@pytest.fixture
def script_replies(monkeypatch):
    """Feeds a reply's tokens through the engine's stop logic, in place of a network's."""

    def script(text):
        class ScriptedEngine:
            def generate(self, states):
                for state in states:
                    for token in tokens:
                        if not state.completion:
                            state.append_token(token)
                    yield state

        def load_engine(self):
            tokens[:] = self._model.tokenizer.encode(f"{text}</s>", add_special_tokens=False)
            return type("Loaded", (), {"engine": ScriptedEngine(), "describe": dict})

        tokens = []
        monkeypatch.setattr(Local, "_load_engine", load_engine)

    return script


REASONING = "Draft:\n### Extracted Answer: 1\n\n### Question: or \\boxed{1}?\n"


@pytest.mark.parametrize(
    ("suffix", "special_tokens", "reply", "stored_prefix"),
    [
        (SWITCH, [], f"<think>\n{REASONING}</think>\n\nThe answer is **2**.", ""),
        (OPENER, [], f"{REASONING}</think>\n\n2", "<think>\n"),
        ("{# [THINK] #}", ["[THINK]", "[/THINK]"], f"[THINK]{REASONING}[/THINK]2", ""),
    ],
)
def test_a_local_reply_is_stored_whole_and_cut_off_reasoning_is_unparsed(
    cds, create_model, script_replies, suffix, special_tokens, reply, stored_prefix
):
    model = create_model(tiny.CHAT_TEMPLATE + suffix, special_tokens)
    script_replies(reply)
    job = [f"model.name={model.name}", "k=0", "seeds=0", "limit=1"]
    [sample] = read_samples(*cds(*job, "max_new_tokens=null"))
    assert (sample["completion"], sample["prediction"]) == (stored_prefix + reply, "2")

    limit = len(model.tokenizer.encode(reply[: reply.index("?\n") + 1], add_special_tokens=False))
    [run] = cds(*job, f"max_new_tokens={limit}")
    assert (run.metrics.unparsed, run.metrics.hit_length_limit) == (1, 1)


@pytest.mark.parametrize(
    ("chat", "expected"),
    [("true", Stop()), ("false", Stop(("\n### Question",), "### Extracted Answer:"))],
)
def test_only_a_base_models_requests_have_stops(create_model, chat, expected):
    """Stops are part of the cache key, so a reply that was cut at one is never served as whole."""
    job = create_job(f"model.name={create_model().name}", f"model.chat={chat}")
    case = Case(0, Example("1", "q", "", "1"), ())
    [request] = job.scorer.build_requests(job.prompt_builder.build_prompts([case]))
    assert request.decoding.stop == expected

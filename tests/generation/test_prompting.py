import json
import random
from dataclasses import replace

import pytest
from tokenizers import normalizers

from cds.errors import UserError
from cds.generation.model import Model
from cds.generation.prompting import PromptTokenizer
from cds.types import Prompt
from tests import tiny
from tests.helpers import SMALL_MODEL

PROMPT = Prompt((("Q: one", " A: two"),), "Q: three")


def create_model(directory, tokenizer, **settings):
    return Model(str(tiny.save_model(directory, words=tokenizer)), **settings)


@pytest.mark.parametrize(
    "chat_template", [None, tiny.CHAT_TEMPLATE, "{{ bos_token }}" + tiny.CHAT_TEMPLATE]
)
@pytest.mark.parametrize("sentencepiece", [False, True])
def test_a_prompt_has_exactly_one_bos(tmp_path, chat_template, sentencepiece):
    model = create_model(tmp_path, tiny.tokenizer(sentencepiece, chat_template=chat_template))
    [tokenized_prompt] = PromptTokenizer(model, 8).tokenize_prompts([PROMPT])
    assert model.uses_chat == bool(chat_template)
    assert (tokenized_prompt.tokens[0], tokenized_prompt.tokens.count(1)) == (1, 1)


def test_chat_models_get_messages_and_base_models_get_plain_text():
    assert Model(SMALL_MODEL).render_prompt(PROMPT) == "Q: one A: two\n\nQ: three"
    assert (
        Model(f"{SMALL_MODEL}-Instruct")
        .render_prompt(PROMPT)
        .endswith(
            "user\nQ: one<|im_end|>\n<|im_start|>assistant\nA: two<|im_end|>\n"
            "<|im_start|>user\nQ: three<|im_end|>\n<|im_start|>assistant\n"
        )
    )


def test_a_base_model_with_a_chat_template_gets_plain_text(tmp_path):
    tokenizer = tiny.tokenizer(chat_template=tiny.CHAT_TEMPLATE.replace("</s>", "[end]"))
    assert not create_model(tmp_path, tokenizer).uses_chat


def test_whole_demonstrations_are_dropped_longest_first(model_directory):
    demonstrations = tuple(("Q", "z" * length) for length in (10, 60, 11, 50, 12))
    model = Model(str(model_directory), window=80)
    [tokenized_prompt] = PromptTokenizer(model, 20).tokenize_prompts([Prompt(demonstrations, "Q")])
    assert tokenized_prompt.demonstration_indices == [0, 2, 4]
    assert list(tokenized_prompt.tokens) == model.tokenizer.encode(
        Prompt(demonstrations[::2], "Q").as_text()
    )


def create_random_prompt(rng, demonstration_count):
    def create_text():
        return "".join(rng.choices(["the ", "cat", " ", "\n", "12", "é", "?"], k=rng.randrange(12)))

    demonstrations = tuple((create_text(), create_text()) for _ in range(demonstration_count))
    return Prompt(demonstrations, "Q" + create_text(), separator=rng.choice(["", "\n", "\n\n#"]))


@pytest.mark.parametrize("name", [SMALL_MODEL, f"{SMALL_MODEL}-Instruct"])
def test_truncation_equals_dropping_the_longest_demonstration_until_the_prompt_fits(name):
    rng, model = random.Random(0), Model(name, window=200)
    for _ in range(100):
        prompt, budget = create_random_prompt(rng, rng.randrange(1, 20)), rng.randrange(60, 200)
        lengths = [len(model.tokenizer.encode("".join(pair))) for pair in prompt.demonstrations]
        indices = list(range(len(lengths)))
        while True:
            kept = replace(prompt, demonstrations=tuple(prompt.demonstrations[i] for i in indices))
            tokens = model.tokenizer.encode(model.render_prompt(kept))
            if len(tokens) <= budget:
                break
            indices.remove(max(indices, key=lengths.__getitem__))
        [actual] = PromptTokenizer(model, 200 - budget).tokenize_prompts([prompt])
        assert (actual.prompt, actual.demonstration_indices) == (kept, indices)
        assert list(actual.tokens) == tokens


def test_truncation_tokenizes_a_constant_multiple_of_the_prompt(model_directory, monkeypatch):
    model, texts = Model(str(model_directory), window=200), []
    tokenize = type(model.tokenizer).__call__

    def record_texts(tokenizer, batch, **options):
        texts.extend(batch)
        return tokenize(tokenizer, batch, **options)

    monkeypatch.setattr(type(model.tokenizer), "__call__", record_texts)
    prompt = create_random_prompt(random.Random(0), 400)
    PromptTokenizer(model, 20).tokenize_prompts([prompt])
    assert len(prompt.as_text()) < sum(map(len, texts)) < 3 * len(prompt.as_text())


def test_an_overlong_question_is_rejected_before_selection(cds, tmp_path, monkeypatch):
    rows = [{"question": f"{index} " + "word " * 500, "answer": "a"} for index in range(20)]
    path = tmp_path / "long.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    monkeypatch.delattr("cds.pipeline.actions.select_demonstrations")
    error = cds.get_error("dataset=custom", f"dataset.train={path}", "model.window=400")
    assert "tokens without demonstrations; the limit is" in error


def test_exceeding_the_context_length_raises_an_error(model_directory):
    model = Model(str(model_directory), window=80)
    with pytest.raises(UserError, match="Decrease max_new_tokens"):
        PromptTokenizer(model, 80).validate_settings()
    with pytest.raises(UserError, match="without demonstrations; the limit is 60"):
        PromptTokenizer(model, 20).tokenize_prompts([Prompt((), "z" * 70)])


def test_tokenizer_json_takes_precedence_over_a_wrong_tokenizer_class(tmp_path):
    """DeepSeek-Coder does this, and some versions of transformers then drop every space."""
    model = create_model(tmp_path, tiny.tokenizer())
    config_path = tmp_path / "tokenizer_config.json"
    config_path.write_text(
        json.dumps(json.loads(config_path.read_text()) | {"tokenizer_class": "LlamaTokenizerFast"})
    )
    expected = tiny.tokenizer().encode(PROMPT.as_text())
    assert list(PromptTokenizer(model, 8).tokenize_prompts([PROMPT])[0].tokens) == expected


def test_a_tokenizer_that_drops_whitespace_is_rejected(tmp_path):
    tokenizer = tiny.tokenizer()
    tokenizer.backend_tokenizer.normalizer = normalizers.Replace("  ", " ")
    with pytest.raises(UserError, match="would alter the prompts"):
        PromptTokenizer(create_model(tmp_path, tokenizer), 8).validate_settings()


def test_an_overlong_continuation_is_truncated_or_raises_an_error(model_directory):
    prompt_tokenizer = PromptTokenizer(Model(str(model_directory), window=80), 20)
    [tokenized_prompt] = prompt_tokenizer.tokenize_prompts([PROMPT])
    token_limit = 80 - len(tokenized_prompt.tokens)
    [request] = prompt_tokenizer.build_likelihood_requests(
        tokenized_prompt, ["z" * 100], truncate=True
    )
    assert len(request.continuation) == token_limit
    with pytest.raises(UserError, match=f"has 100 tokens; the limit is {token_limit}"):
        prompt_tokenizer.build_likelihood_requests(tokenized_prompt, ["z" * 100])
    with pytest.raises(UserError, match="has no tokens"):
        prompt_tokenizer.build_likelihood_requests(tokenized_prompt, [""])

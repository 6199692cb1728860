import gc
import logging
import weakref
from array import array

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, GenerationConfig

from cds.generation.engine import placement
from cds.generation.engine.detokenizer import Detokenizer
from cds.generation.local import EngineCache, Local
from cds.generation.model import Model
from cds.generation.prompting import PromptTokenizer
from cds.runtime.devices import choose_dtype, get_checkpoint_dtype
from cds.tasks.demo import Demo
from cds.types import Decoding, Request
from tests import tiny
from tests.generation.engine.reference import NEW_TOKEN_COUNT, PROMPTS, generate_one_at_a_time
from tests.helpers import SMALL_MODEL, create_template


def generate_texts(generator, prompts, decoding):
    completions = dict(
        generator.generate([Request(None, array("i", prompt), decoding) for prompt in prompts])
    )
    return [completions[index].text for index in range(len(prompts))]


@pytest.mark.parametrize(
    ("architecture", "expected_engine"), [("llama", "packed"), ("gemma2", "padded")]
)
def test_greedy_is_greedy_whatever_the_checkpoint_asks_for(architecture, expected_engine, tmp_path):
    directory = tiny.save_model(tmp_path, architecture)
    GenerationConfig(
        do_sample=True, temperature=3.0, repetition_penalty=5.0, eos_token_id=2
    ).save_pretrained(directory)
    model = Model(str(directory), device="cpu")
    expected = [
        Detokenizer(model).decode(tokens)
        for tokens in generate_one_at_a_time(tiny.network(architecture))
    ]
    generator = Local(model)
    assert generate_texts(generator, PROMPTS, Decoding(NEW_TOKEN_COUNT)) == expected
    assert generator.get_engine_info()["engine"] == expected_engine


def test_an_engine_cache_keeps_one_model_and_frees_it_for_the_next(tmp_path):
    first, second = (
        Model(str(tiny.save_model(tmp_path / str(seed), seed=seed))) for seed in (0, 1)
    )
    cache = EngineCache()
    first_texts = generate_texts(Local(first, cache), PROMPTS, Decoding(4))
    [network] = [weakref.ref(loaded.engine.runner.network) for loaded in cache._engines.values()]
    assert generate_texts(Local(first, cache), PROMPTS, Decoding(4)) == first_texts
    gc.collect()
    assert network() is not None
    assert generate_texts(Local(second, cache), PROMPTS, Decoding(4)) != first_texts
    assert network() is None


@pytest.mark.parametrize(
    ("free_gigabytes", "expected"), [(80, torch.device("cuda", 0)), (16, "auto")]
)
def test_a_7b_model_is_split_over_gpus_only_if_it_does_not_fit_one(
    free_gigabytes, expected, monkeypatch, caplog
):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(placement, "get_free_bytes", lambda _: free_gigabytes * 10**9)
    with caplog.at_level(logging.INFO, "cds"):
        assert (
            placement.choose_device_map(AutoConfig.for_model("llama"), torch.float16, False)
            == expected
        )
    assert ("accelerate launch --multi_gpu --num_processes 4" in caplog.text) == (
        expected != "auto"
    )


@pytest.mark.parametrize(
    ("architecture", "expected"), [("starcoder2", torch.bfloat16), ("gpt2", torch.float32)]
)
def test_the_gpu_dtype_of_a_config_that_names_none(architecture, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda _: True)
    checkpoint_dtype = get_checkpoint_dtype(AutoConfig.for_model(architecture))
    assert choose_dtype("auto", torch.device("cuda"), checkpoint_dtype) == expected
    assert choose_dtype("auto", torch.device("cpu"), checkpoint_dtype) == torch.float32


def test_a_real_model_matches_generate_in_float32_by_default():
    model, task = Model(SMALL_MODEL, device="cpu"), Demo(create_template(), 6, 3)
    pool = task.load("train")
    prompts = [
        task.prompt(pool[: 1 + index], example) for index, example in enumerate(task.load("test"))
    ]
    token_lists = [
        tokenized_prompt.tokens
        for tokenized_prompt in PromptTokenizer(model, 48).tokenize_prompts(prompts)
    ]
    network = AutoModelForCausalLM.from_pretrained(SMALL_MODEL, dtype=torch.float32)
    texts = [
        model.tokenizer.decode(tokens)
        for tokens in generate_one_at_a_time(network, token_lists, 48)
    ]
    expected = [text[: task.stop.find_end(text)] for text in texts]
    assert generate_texts(Local(model), token_lists, Decoding(48, task.stop)) == expected

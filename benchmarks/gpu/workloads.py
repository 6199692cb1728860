"""Model shapes, and the prompts and reference outputs that are replayed on them."""

import json
import random
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, GenerationConfig, LlamaConfig

END_TOKEN = 0
MAX_NEW_TOKENS = 1024
_FIELDS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_key_value_heads",
    "vocab_size",
)
SHAPES = {
    "llama3_8b": (4096, 14336, 32, 8, 128256),
    "llama2_7b": (4096, 11008, 32, 32, 32000),
    "llama3_1b": (2048, 8192, 16, 8, 128256),
}
_MIN_VOCABULARY = 32000
# prompt count, mean prompt length, mean output length, and the share of output tokens that start a copied span
_SYNTHETIC = {
    "math": (512, 1800, 237, 0.3),
    "arc": (1172, 234, 6, 0),
    "mercury": (128, 3000, 207, 0.4),
}


@dataclass(frozen=True)
class Workload:
    """`outputs` holds each prompt's reference output or, by likelihood, each of its choices."""

    name: str
    prompts: list[list[int]]
    outputs: list[list[list[int]]]

    @property
    def is_likelihood(self):
        return self.name == "arc"

    @property
    def sampling(self):
        return {"temperature": 0.2, "top_p": 0.95} if self.name == "mercury" else {}

    @property
    def pairs(self):
        return [
            (prompt, output)
            for prompt, own in zip(self.prompts, self.outputs, strict=True)
            for output in own
        ]

    def take_first(self, prompt_count):
        return replace(
            self, prompts=self.prompts[:prompt_count], outputs=self.outputs[:prompt_count]
        )


def create_network(shape, device):
    config = LlamaConfig(
        **dict(zip(_FIELDS, SHAPES[shape], strict=True)), max_position_embeddings=16384
    )
    torch.manual_seed(0)
    with device:
        network = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    network.generation_config = GenerationConfig()
    return network.eval().requires_grad_(False)


def read_workload(name, run_directory, tokenizer):
    """From a run of `action=select`. Token ids are wrapped into the smallest vocabulary."""

    def read_lines(file_name):
        return map(json.loads, Path(run_directory, file_name).read_bytes().splitlines())

    def encode(text):
        return [
            1 + token % (_MIN_VOCABULARY - 1)
            for token in tokenizer.encode(text, add_special_tokens=False)
        ]

    questions = {
        line["id"]: line for line in read_lines("examples.jsonl") if line["role"] == "question"
    }
    prompts, outputs = [], []
    for line in read_lines("prompts.jsonl"):
        question = questions[line["id"]]
        prompts.append(encode(line["prompt"]))
        if name == "arc":
            outputs.append([encode(f" {choice}") for choice in question["metadata"]["choices"]])
        else:
            answer_line = f"\n### Extracted Answer: {question['answer']}" if name == "math" else ""
            outputs.append(
                [
                    [
                        *encode(f" {question['solution']}{answer_line}")[: MAX_NEW_TOKENS - 1],
                        END_TOKEN,
                    ]
                ]
            )
    return Workload(name, prompts, outputs)


def synthesise_workload(name):
    """Random tokens with the real workload's lengths. Outputs copy spans, so that some drafts are accepted."""
    prompt_count, prompt_length, output_length, copy_rate = _SYNTHETIC[name]
    rng = random.Random(0)

    def draw_length(mean, sigma):
        return max(2, round(mean * rng.lognormvariate(-(sigma**2) / 2, sigma)))

    def draw_tokens(count):
        return [int(_MIN_VOCABULARY ** rng.random()) for _ in range(count)]  # Zipf's law

    def draw_output(prompt):
        length, text = min(MAX_NEW_TOKENS, draw_length(output_length, 0.75)), list(prompt)
        while len(text) < len(prompt) + length:
            start = rng.randrange(len(text))
            is_copy = rng.random() < copy_rate
            text += (
                text[start : start + 2 + int(rng.expovariate(1 / 5))] if is_copy else draw_tokens(1)
            )
        return [*text[len(prompt) :][: length - 1], END_TOKEN]

    prompts = [draw_tokens(draw_length(prompt_length, 0.3)) for _ in range(prompt_count)]
    outputs = [
        [draw_output(prompt) for _ in range(4 if name == "arc" else 1)] for prompt in prompts
    ]
    return Workload(name, prompts, outputs)

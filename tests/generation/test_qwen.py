"""A tiny checkpoint in Qwen-7B's file formats, against a reference forward pass."""

import json
from base64 import b64encode

import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from cds.errors import UserError
from cds.generation.engine.detokenizer import Detokenizer
from cds.generation.local import Local
from cds.generation.model import Model
from cds.types import Decoding, Request

HIDDEN_SIZE, HEAD_COUNT, INTERMEDIATE_SIZE, VOCABULARY_SIZE = 32, 4, 24, 470
TOKENS = [bytes([byte]) for byte in range(256)] + [b"he", b" t", b" the", b"12"]
CONFIG = {
    "model_type": "qwen",
    "auto_map": {
        "AutoConfig": "configuration_qwen.QWenConfig",
        "AutoModelForCausalLM": "modeling_qwen.QWen",
    },
    "vocab_size": VOCABULARY_SIZE,
    "hidden_size": HIDDEN_SIZE,
    "intermediate_size": 2 * INTERMEDIATE_SIZE,
    "num_hidden_layers": 2,
    "num_attention_heads": HEAD_COUNT,
    "seq_length": 512,
    "max_position_embeddings": 2048,
    "layer_norm_epsilon": 1e-6,
    "rotary_emb_base": 5000,
    "no_bias": True,
}
LAYER_SHAPES = {
    "ln_1.weight": [HIDDEN_SIZE],
    "ln_2.weight": [HIDDEN_SIZE],
    "attn.c_attn.weight": [3 * HIDDEN_SIZE, HIDDEN_SIZE],
    "attn.c_attn.bias": [3 * HIDDEN_SIZE],
    "attn.c_proj.weight": [HIDDEN_SIZE, HIDDEN_SIZE],
    "mlp.w1.weight": [INTERMEDIATE_SIZE, HIDDEN_SIZE],
    "mlp.w2.weight": [INTERMEDIATE_SIZE, HIDDEN_SIZE],
    "mlp.c_proj.weight": [HIDDEN_SIZE, INTERMEDIATE_SIZE],
}


@pytest.fixture
def weights(tmp_path):
    torch.manual_seed(0)
    shapes = {
        f"transformer.h.{layer}.{name}": shape
        for layer in range(2)
        for name, shape in LAYER_SHAPES.items()
    }
    shapes |= dict.fromkeys(
        ["transformer.wte.weight", "lm_head.weight"], (VOCABULARY_SIZE, HIDDEN_SIZE)
    )
    weights = {
        name: torch.randn(shape) / 2
        for name, shape in (shapes | {"transformer.ln_f.weight": [HIDDEN_SIZE]}).items()
    }
    weights["lm_head.weight"][len(TOKENS) :] = 0  # so that no special token is generated
    save_file(weights, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(CONFIG))
    (tmp_path / "qwen.tiktoken").write_bytes(
        b"".join(b"%s %d\n" % (b64encode(token), rank) for rank, token in enumerate(TOKENS))
    )
    return weights


def predict_next_token(weights, tokens):
    half_head_size = HIDDEN_SIZE // HEAD_COUNT // 2
    rotations = torch.exp(
        1j
        * torch.outer(
            torch.arange(len(tokens)), 5000 ** -(torch.arange(half_head_size) / half_head_size)
        )
    )

    def apply_rope(heads):
        pairs = torch.complex(heads[..., :half_head_size], heads[..., half_head_size:]) * rotations
        return torch.cat([pairs.real, pairs.imag], dim=-1)

    hidden_states = weights["transformer.wte.weight"][tokens]
    for layer in range(2):
        layer_weights = {name: weights[f"transformer.h.{layer}.{name}"] for name in LAYER_SHAPES}
        normed = functional.rms_norm(
            hidden_states, [HIDDEN_SIZE], layer_weights["ln_1.weight"], 1e-6
        )
        qkv = normed @ layer_weights["attn.c_attn.weight"].T + layer_weights["attn.c_attn.bias"]
        query, key, value = qkv.view(len(tokens), 3, HEAD_COUNT, -1).permute(1, 2, 0, 3)
        attended = functional.scaled_dot_product_attention(
            apply_rope(query), apply_rope(key), value, is_causal=True
        )
        hidden_states = (
            hidden_states
            + attended.transpose(0, 1).flatten(1) @ layer_weights["attn.c_proj.weight"].T
        )
        normed = functional.rms_norm(
            hidden_states, [HIDDEN_SIZE], layer_weights["ln_2.weight"], 1e-6
        )
        gated = (normed @ layer_weights["mlp.w1.weight"].T) * functional.silu(
            normed @ layer_weights["mlp.w2.weight"].T
        )
        hidden_states = hidden_states + gated @ layer_weights["mlp.c_proj.weight"].T
    last_state = functional.rms_norm(
        hidden_states[-1], [HIDDEN_SIZE], weights["transformer.ln_f.weight"], 1e-6
    )
    return int((weights["lm_head.weight"] @ last_state).argmax())


def test_qwen_generates_without_remote_code(tmp_path, weights):
    model = Model(str(tmp_path), device="cpu")
    prompt = model.tokenizer.encode("On the 12th day, the rain stopped.")
    tokens = list(prompt)
    for _ in range(20):
        tokens.append(predict_next_token(weights, tokens))
    [(_, completion)] = Local(model).generate([Request(None, prompt, Decoding(20))])
    assert completion.text == Detokenizer(model).decode(tokens[len(prompt) :])


def test_qwen_tokenizer_and_context_length(tmp_path, weights):
    model = Model(str(tmp_path))
    assert model.tokenizer.encode(" the12e\u0301<|im_end|>") == [
        258,
        *b"12",
        *"é".encode(),
        len(TOKENS) + 2,
    ]
    assert (model.eos_token_ids, model.context_length, model.uses_chat) == (
        {len(TOKENS)},
        512,
        False,
    )


def test_a_variant_incompatible_with_qwen2_is_rejected(tmp_path, weights):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG | {"rotary_pct": 0.5}))
    with pytest.raises(UserError, match="backend=server"):
        Local(Model(str(tmp_path))).describe()

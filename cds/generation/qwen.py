"""Load first-generation Qwen checkpoints, such as Qwen-7B, as Qwen2, so that no remote code runs.

Up to `seq_length` tokens the two architectures compute the same function. Beyond it Qwen rescales
its attention, so `seq_length` is the context length.
"""

import json
from base64 import b64decode
from pathlib import Path
from types import MappingProxyType

from tokenizers.normalizers import NFC
from transformers import PreTrainedTokenizerFast, Qwen2Config
from transformers.conversion_mapping import register_checkpoint_conversion_mapping
from transformers.convert_slow_tokenizer import TikTokenConverter
from transformers.core_model_loading import Chunk, WeightConverter, WeightRenaming
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

from cds.errors import UserError
from cds.runtime.checkpoints import Checkpoint

_WEIGHT_RENAMINGS = (
    (r"^transformer\.wte\.", "model.embed_tokens."),
    (r"^transformer\.ln_f\.", "model.norm."),
    (r"^transformer\.h\.", "model.layers."),
    (r"\.ln_1\.", ".input_layernorm."),
    (r"\.ln_2\.", ".post_attention_layernorm."),
    (r"\.attn\.c_proj\.", ".self_attn.o_proj."),
    (r"\.mlp\.w1\.", ".mlp.up_proj."),
    (r"\.mlp\.w2\.", ".mlp.gate_proj."),
    (r"\.mlp\.c_proj\.", ".mlp.down_proj."),
)
_EOS_TOKEN = "<|endoftext|>"
_EXTRA_TOKENS = tuple(f"<|extra_{index}|>" for index in range(205))
_SPECIAL_TOKENS = (_EOS_TOKEN, "<|im_start|>", "<|im_end|>", *_EXTRA_TOKENS)
_QWEN2_COMPATIBLE_SETTINGS = MappingProxyType(
    {"no_bias": True, "rotary_pct": 1.0, "scale_attn_weights": True, "quantization_config": None}
)


def load_qwen_config(checkpoint: Checkpoint) -> Qwen2Config:
    """Also registers the conversion of Qwen's weight names, which no Qwen2 checkpoint uses."""
    config = json.loads(checkpoint.fetch_file("config.json").read_bytes())
    is_compatible = all(
        config.get(key, value) == value for key, value in _QWEN2_COMPATIBLE_SETTINGS.items()
    )
    if "num_hidden_layers" not in config or not is_compatible:
        raise UserError(
            f"{checkpoint.name} is a variant of Qwen that cds cannot load. Use it through backend=server."
        )
    _register_weight_conversion()
    return Qwen2Config(
        vocab_size=config["vocab_size"],
        hidden_size=config["hidden_size"],
        num_hidden_layers=config["num_hidden_layers"],
        num_attention_heads=config["num_attention_heads"],
        num_key_value_heads=config["num_attention_heads"],
        intermediate_size=config["intermediate_size"] // 2,  # Qwen's includes the gate projection.
        max_position_embeddings=config["seq_length"],
        rms_norm_eps=config["layer_norm_epsilon"],
        rope_parameters={"rope_type": "default", "rope_theta": float(config["rotary_emb_base"])},
        tie_word_embeddings=False,
        dtype="bfloat16",
    )


def _register_weight_conversion() -> None:
    renamings = [WeightRenaming(pattern, name) for pattern, name in _WEIGHT_RENAMINGS]
    projections = [f"self_attn.{prefix}_proj" for prefix in "qkv"]
    qkv_split = WeightConverter("attn.c_attn", projections, [Chunk(dim=0)])
    register_checkpoint_conversion_mapping(
        "Qwen2ForCausalLM", [*renamings, qkv_split], overwrite=True
    )


def load_qwen_tokenizer(checkpoint: Checkpoint) -> PreTrainedTokenizerFast:
    converter = _UncachedTikTokenConverter(
        checkpoint.fetch_file("qwen.tiktoken"),
        PRETOKENIZE_REGEX,
        extra_special_tokens=list(_SPECIAL_TOKENS),
    )
    tokenizer = converter.converted()
    tokenizer.normalizer = NFC()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=_EOS_TOKEN)


class _UncachedTikTokenConverter(TikTokenConverter):
    @staticmethod
    def load_tiktoken_bpe(tiktoken_url: str) -> dict[bytes, int]:
        # tiktoken's reader caches by path, and would return a stale copy of a modified file.
        lines = map(bytes.split, Path(tiktoken_url).read_bytes().splitlines())
        return {b64decode(token): int(rank) for token, rank in filter(None, lines)}

"""Real tokenizers and architectures at toy size, with random weights."""

from functools import cache
from itertools import islice

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, PreTrainedTokenizerFast

VOCABULARY = 420
CHAT_TEMPLATE = (
    "{% for m in messages %}[{{ m.role }}]\n{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}[assistant]\n{% endif %}"
)
_SPECIAL = ["<unk>", "<s>", "</s>"]
_SHAPE = {
    "vocab_size": VOCABULARY,
    "hidden_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "max_position_embeddings": 1024,
    "initializer_range": 0.2,  # large enough for attention to decide the output
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": None,
}
_GROUPED = {"num_key_value_heads": 2, "intermediate_size": 64}
_WINDOWED = _GROUPED | {"sliding_window": 24}
_ALTERNATING = _WINDOWED | {"layer_types": ["sliding_attention", "full_attention"]}
ARCHITECTURES = {
    "bloom": {},
    "gemma": _GROUPED | {"head_dim": 8},
    "gemma2": _ALTERNATING | {"head_dim": 8, "attn_logit_softcapping": 1.0},
    "gemma3_text": _ALTERNATING | {"head_dim": 8},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gpt_neox": {"intermediate_size": 64},
    "granite": _GROUPED | {"attention_multiplier": 0.2},
    "lfm2": _GROUPED
    | {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False},
    "llama": _GROUPED,
    "mistral": _WINDOWED,
    "mixtral": _WINDOWED | {"num_local_experts": 3},
    "olmo2": _GROUPED,
    "phi": _GROUPED,
    "phi3": _WINDOWED | {"original_max_position_embeddings": 1024},
    "qwen2": _ALTERNATING | {"use_sliding_window": True},
    "qwen3": _ALTERNATING | {"use_sliding_window": True, "head_dim": 8},
    "qwen3_moe": _WINDOWED
    | {
        "use_sliding_window": True,
        "num_experts": 3,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 16,
    },
    "smollm3": _ALTERNATING | {"use_sliding_window": True, "no_rope_layer_interval": 2},
    "starcoder2": _WINDOWED,
}


def tokenizer(sentencepiece=False, **options):
    """Adds a BOS and has no pad token, like Llama's."""
    backend = Tokenizer.from_str(_trained(sentencepiece))
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", **options
    )


@cache
def _trained(sentencepiece):
    # here, so that the GPU tests need only the engine
    from cds.tasks.word_problems import generate_problems

    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    if sentencepiece:
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        backend.decoder = decoders.Metaspace(prepend_scheme="first")
        alphabet = [*map(chr, range(33, 127)), "\n"]
    else:
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    texts = [
        f"### Question: {e.question}\n### Solution: {e.solution}"
        for e in islice(generate_problems("train"), 200)
    ]
    backend.train_from_iterator(
        texts,
        trainers.BpeTrainer(
            vocab_size=VOCABULARY,
            special_tokens=_SPECIAL,
            initial_alphabet=alphabet,
            show_progress=False,
        ),
    )
    backend.post_processor = processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", 1)]
    )
    return backend.to_str()


def network(architecture="llama", seed=0, **changes):
    torch.manual_seed(seed)
    config = AutoConfig.for_model(architecture, **_SHAPE | ARCHITECTURES[architecture] | changes)
    # Tied random weights only repeat their input.
    config.tie_word_embeddings = architecture == "bloom"
    return AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)


def save_model(folder, architecture="llama", words=None, **changes):
    network(architecture, **changes).save_pretrained(folder)
    (words or tokenizer()).save_pretrained(folder)
    return folder


def save_encoder(folder, seed=0):
    """A RoBERTa without pooler weights, like the real one."""
    torch.manual_seed(seed)
    shape = _SHAPE | {"intermediate_size": 64, "pad_token_id": 0, "max_position_embeddings": 130}
    AutoModel.from_config(
        AutoConfig.for_model("roberta", **shape), add_pooling_layer=False
    ).save_pretrained(folder)
    tokenizer(pad_token="<unk>").save_pretrained(folder)
    return folder


def limit_batch_size_to_one():
    """For the rest of this process."""
    from cds.generation.engine.packed import Limits, PackedEngine

    PackedEngine.choose_limits = lambda *_: Limits(
        block_count=16, token_budget=256, max_batch_size=1
    )

"""Serve a SmolLM2 checkpoint from a real llama-server on loopback."""

import json
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.helpers import get_closed_url


def export(name, path, half=False):
    network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)
    config, writer = network.config, gguf.GGUFWriter(path, "llama")
    for setting, value in {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "head_count": config.num_attention_heads,
        "head_count_kv": config.num_key_value_heads,
        "layer_norm_rms_eps": config.rms_norm_eps,
        "rope_freq_base": float(config.rope_parameters["rope_theta"]),
        "tokenizer_model": "gpt2",
        "tokenizer_pre": "smollm",
        "token_list": tokenizer.convert_ids_to_tokens(range(len(tokenizer))),
        "token_types": [
            3 if token in tokenizer.added_tokens_decoder else 1 for token in range(len(tokenizer))
        ],
        "token_merges": [
            " ".join(pair)
            for pair in json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
        ],
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "add_bos_token": False,
        "chat_template": tokenizer.chat_template or "chatml",
    }.items():
        getattr(writer, f"add_{setting}")(value)
    tensor_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    # llama.cpp rotates adjacent dimensions
    rope_permutation = torch.arange(config.head_dim).view(2, -1).T.flatten()
    for key, weight in network.named_parameters():
        if "q_proj" in key or "k_proj" in key:
            weight = weight.unflatten(0, (-1, config.head_dim))[:, rope_permutation].flatten(0, 1)
        weight = weight.half() if half and weight.dim() == 2 else weight
        writer.add_tensor(
            tensor_names.get_name(key, try_suffixes=[".weight"]), weight.detach().numpy()
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@contextmanager
def llama_server(gguf_path, *options):
    url = get_closed_url()
    command = [
        "llama-server",
        "--model",
        gguf_path,
        "--host",
        "127.0.0.1",
        "--port",
        url.rpartition(":")[2],
        *options,
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _is_healthy(url):
                assert server.poll() is None, f"llama-server did not start: {command}"
                time.sleep(0.1)
            yield f"{url}/v1"
        finally:
            server.kill()


def _is_healthy(url):
    try:
        return urllib.request.urlopen(f"{url}/health").status == 200
    except OSError:
        return False

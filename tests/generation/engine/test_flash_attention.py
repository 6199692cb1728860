"""The arguments that cds gives torch's paged FlashAttention, against a stand-in written from its documentation."""

from functools import partial

import pytest
import torch
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import scaled_dot_product_attention

from cds.generation.engine import flash_attention
from cds.generation.engine.flash_attention import FlashAttention
from cds.generation.engine.limits import FLASH_BLOCK_SIZE
from tests.generation.engine.reference import measure_attention_error


def attend_as_documented(query, key, value, query_bounds, key_bounds, max_q, max_k, **options):
    assert torch.backends.cuda.flash_sdp_enabled() and not torch.backends.cuda.cudnn_sdp_enabled()
    key_counts, block_table = options["seqused_k"], options["block_table"]
    indices = query_bounds, key_bounds, key_counts, block_table
    assert all(tensor.dtype == torch.int32 and tensor.is_contiguous() for tensor in indices)
    assert key.shape[1] % 256 == 0 and key.stride(-1) == 1
    # torch's own function checks the keywords and shapes.
    tensors = [tensor.to("meta") for tensor in (query, key, value, query_bounds, key_bounds)]
    meta_indices = {"seqused_k": key_counts.to("meta"), "block_table": block_table.to("meta")}
    assert varlen_attn(*tensors, max_q, max_k, **options | meta_indices).shape == query.shape

    (left, right), outputs = options["window_size"], []
    for rows, count, blocks in zip(
        query.split(query_bounds.diff().tolist()), key_counts.tolist(), block_table, strict=True
    ):
        assert len(rows) <= max_q and count <= max_k
        distances = torch.arange(count - len(rows), count)[:, None] - torch.arange(count)
        mask = (distances >= -right) & (distances <= (left if left >= 0 else count))
        parts = rows, key[blocks].flatten(0, 1)[:count], value[blocks].flatten(0, 1)[:count]
        parts = [part.transpose(0, 1) for part in parts]
        outputs.append(
            scaled_dot_product_attention(*parts, mask, scale=options["scale"], enable_gqa=True)
        )
    return torch.cat(outputs, dim=1).transpose(0, 1)


@pytest.mark.parametrize(("shape", "window"), [((2, 3, 8), None), ((3, 1, 16), 100)])
def test_the_layout_gives_float64_attention(shape, window, monkeypatch):
    monkeypatch.setattr(flash_attention, "varlen_attn", attend_as_documented)
    torch.manual_seed(0)
    create_backend = partial(FlashAttention, device=torch.device("cpu"))
    lengths = [(600, 1), (250, 9), (0, 300), (130, 33)]
    assert (
        measure_attention_error(create_backend, lengths, shape, window, block_size=FLASH_BLOCK_SIZE)
        < 1e-5
    )

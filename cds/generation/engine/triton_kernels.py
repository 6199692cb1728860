"""Triton kernels for the paged KV cache. Every count is read on the device, so a CUDA graph can replay them."""

import triton
import triton.language as tl


@triton.jit
def write_cache_kernel(
    key_ptr: tl.tensor, value_ptr: tl.tensor, cache_ptr: tl.tensor, slots_ptr: tl.tensor, slot_count: tl.tensor,
    KV_HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    """One program for each token. A slot of -1 marks padding."""
    token, columns = tl.program_id(0), tl.arange(0, WIDTH)
    slot = tl.load(slots_ptr + token)
    if slot < 0:
        return
    mask = columns < KV_HEADS * HEAD_DIM
    sources = token * (KV_HEADS * HEAD_DIM) + columns
    heads = (columns // HEAD_DIM).to(tl.int64)
    key_targets = (heads * slot_count + slot) * HEAD_DIM + columns % HEAD_DIM
    value_targets = ((heads + KV_HEADS) * slot_count + slot) * HEAD_DIM + columns % HEAD_DIM
    tl.store(cache_ptr + key_targets, tl.load(key_ptr + sources, mask=mask), mask=mask)
    tl.store(cache_ptr + value_targets, tl.load(value_ptr + sources, mask=mask), mask=mask)


@triton.jit
def copy_slots_kernel(
    cache_ptr: tl.tensor, inputs_ptr: tl.tensor, range_ptr: tl.tensor, slot_count: tl.tensor,
    KV_HEADS: tl.constexpr, HEAD_DIM: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    """`range_ptr` gives the offset in `inputs_ptr` and the count of (target slot, source slot) pairs."""
    pairs_ptr, pair_count = inputs_ptr + tl.load(range_ptr), tl.load(range_ptr + 1)
    columns = tl.arange(0, 2 * WIDTH)
    mask = columns < 2 * KV_HEADS * HEAD_DIM
    slot_zero_ptrs = (
        cache_ptr + (columns // HEAD_DIM).to(tl.int64) * slot_count * HEAD_DIM + columns % HEAD_DIM
    )
    for index in range(tl.program_id(0), pair_count, tl.num_programs(0)):
        target = tl.load(pairs_ptr + 2 * index).to(tl.int64)
        source = tl.load(pairs_ptr + 2 * index + 1).to(tl.int64)
        states = tl.load(slot_zero_ptrs + source * HEAD_DIM, mask=mask)
        tl.store(slot_zero_ptrs + target * HEAD_DIM, states, mask=mask)


@triton.jit
def _accumulate_keys(
    accumulator: tl.tensor, row_max: tl.tensor, row_sum: tl.tensor, query: tl.tensor, positions: tl.tensor,
    key_ptr: tl.tensor, value_ptr: tl.tensor, block_table_ptr: tl.tensor,
    first_key: tl.tensor, end_key: tl.tensor, scale: tl.tensor,
    WINDOW: tl.constexpr, HEAD_DIM: tl.constexpr, BLOCK_SIZE: tl.constexpr,
    TILE_KEYS: tl.constexpr, TILE_DIM: tl.constexpr, IS_MASKED: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:  # fmt: skip
    """Online softmax over keys `first_key` to `end_key`. Without `IS_MASKED`, every row sees all of them."""
    columns, dims = tl.arange(0, TILE_KEYS), tl.arange(0, TILE_DIM)
    offsets = columns[:, None] * HEAD_DIM + dims[None, :]
    for start in range(first_key, end_key, TILE_KEYS):
        block = tl.load(block_table_ptr + start // BLOCK_SIZE).to(tl.int64)
        base = (block * BLOCK_SIZE + start % BLOCK_SIZE) * HEAD_DIM
        if IS_MASKED or TILE_DIM != HEAD_DIM:  # Unwritten slots may hold NaN.
            mask = (start + columns < end_key)[:, None] & (dims < HEAD_DIM)[None, :]
            key = tl.load(key_ptr + base + offsets, mask=mask, other=0.0)
            value = tl.load(value_ptr + base + offsets, mask=mask, other=0.0)
        else:
            key = tl.load(key_ptr + base + offsets)
            value = tl.load(value_ptr + base + offsets)
        scores = tl.dot(query, tl.trans(key), input_precision="ieee") * scale
        if IS_MASKED:
            distances = positions[:, None] - (start + columns)[None, :]
            scores = tl.where((distances >= 0) & (distances < WINDOW), scores, float("-inf"))
        new_max = tl.maximum(row_max, tl.max(scores, 1))
        weights, correction = tl.exp2(scores - new_max[:, None]), tl.exp2(row_max - new_max)
        row_sum = row_sum * correction + tl.sum(weights, 1)
        accumulator = tl.dot(
            weights.to(value.dtype),
            value,
            accumulator * correction[:, None],
            input_precision="ieee",
        )
        row_max = new_max
    return accumulator, row_max, row_sum


@triton.jit
def attention_kernel(
    query_ptr: tl.tensor, cache_ptr: tl.tensor, output_ptr: tl.tensor, inputs_ptr: tl.tensor, range_ptr: tl.tensor,
    slot_count: tl.tensor, scale: tl.tensor,
    WINDOW: tl.constexpr, HAS_WINDOW: tl.constexpr, KV_HEADS: tl.constexpr, GROUP_SIZE: tl.constexpr,
    HEAD_DIM: tl.constexpr, BLOCK_SIZE: tl.constexpr,
    TILE_ROWS: tl.constexpr, TILE_KEYS: tl.constexpr, TILE_DIM: tl.constexpr,
) -> None:  # fmt: skip
    """`range_ptr` gives the offset in `inputs_ptr` and the count of tiles. `scale` includes log2(e).

    A tile is (first token, token count, first position, offset of the block table in `inputs_ptr`).
    Its rows are all the query heads of one KV head for those tokens, so that head is read once.
    """
    kv_head = tl.program_id(0)
    key_ptr = cache_ptr + kv_head.to(tl.int64) * slot_count * HEAD_DIM
    value_ptr = cache_ptr + (kv_head + KV_HEADS).to(tl.int64) * slot_count * HEAD_DIM
    tiles_ptr, tile_count = inputs_ptr + tl.load(range_ptr), tl.load(range_ptr + 1)
    rows, dims = tl.arange(0, TILE_ROWS), tl.arange(0, TILE_DIM)
    tokens = rows // GROUP_SIZE
    for index in range(tl.program_id(1), tile_count, tl.num_programs(1)):
        tile_ptr = tiles_ptr + 4 * index
        first_token = tl.load(tile_ptr)
        token_count = tl.load(tile_ptr + 1)
        first_position = tl.load(tile_ptr + 2)
        block_table_ptr = inputs_ptr + tl.load(tile_ptr + 3)
        query_rows = ((first_token + tokens) * KV_HEADS + kv_head) * GROUP_SIZE + rows % GROUP_SIZE
        offsets = query_rows[:, None] * HEAD_DIM + dims[None, :]
        row_mask = (tokens < token_count)[:, None] & (dims < HEAD_DIM)[None, :]
        query = tl.load(query_ptr + offsets, mask=row_mask, other=0.0)
        positions = first_position + tokens

        accumulator = tl.zeros([TILE_ROWS, TILE_DIM], tl.float32)
        row_max = tl.full([TILE_ROWS], -1e30, tl.float32)
        row_sum = tl.zeros([TILE_ROWS], tl.float32)
        if HAS_WINDOW:
            first_masked_key = tl.maximum(first_position - WINDOW + 1, 0) // TILE_KEYS * TILE_KEYS
        else:
            first_masked_key = first_position // TILE_KEYS * TILE_KEYS
            accumulator, row_max, row_sum = _accumulate_keys(
                accumulator, row_max, row_sum, query, positions, key_ptr, value_ptr, block_table_ptr,
                0, first_masked_key, scale, WINDOW, HEAD_DIM, BLOCK_SIZE, TILE_KEYS, TILE_DIM, False,
            )  # fmt: skip
        accumulator, row_max, row_sum = _accumulate_keys(
            accumulator, row_max, row_sum, query, positions, key_ptr, value_ptr, block_table_ptr,
            first_masked_key, first_position + token_count, scale,
            WINDOW, HEAD_DIM, BLOCK_SIZE, TILE_KEYS, TILE_DIM, True,
        )  # fmt: skip
        tl.store(
            output_ptr + offsets, (accumulator / row_sum[:, None]).to(query.dtype), mask=row_mask
        )

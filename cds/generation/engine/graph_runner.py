"""Run steps on one GPU with compiled decoder layers and CUDA graphs."""

from collections.abc import Callable
from functools import partial

import torch
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from cds.generation.engine.attention import ForwardPass
from cds.generation.engine.cuda_attention import CudaAttention, get_buffer_length
from cds.generation.engine.kv_cache import KVCache
from cds.generation.engine.limits import Limits
from cds.generation.engine.runner import (
    ModelRunner,
    StepFunction,
    get_decoder_layers,
    get_group_size,
)
from cds.generation.engine.step import Step

# Larger steps take the GPU longer to run than Python to launch.
_MAX_GRAPH_TOKENS = 2048


def get_padded_token_count(token_count: int) -> int:
    multiple = (
        16
        if token_count <= 32
        else 32
        if token_count <= 256
        else 64
        if token_count <= 1024
        else 128
    )
    return token_count + -token_count % multiple


class _GraphCache:
    """One graph for each padded token count. They hold the addresses of one KV cache and input buffer."""

    def __init__(self, capture_stream: torch.cuda.Stream) -> None:
        self._capture_stream, self._pool = capture_stream, torch.cuda.graph_pool_handle()
        self._warm_token_counts: set[int] = set()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, BaseModelOutput]] = {}

    def run(self, token_count: int, forward: Callable[[], BaseModelOutput]) -> BaseModelOutput:
        """The first step of a size runs eagerly, as the warm-up. The output is valid until the next call."""
        if token_count > _MAX_GRAPH_TOKENS or token_count not in self._warm_token_counts:
            self._warm_token_counts.add(token_count)
            return forward()
        if token_count not in self._graphs:
            self._graphs[token_count] = self._capture_graph(forward)
        graph, output = self._graphs[token_count]
        graph.replay()
        return output

    def _capture_graph(
        self, forward: Callable[[], BaseModelOutput]
    ) -> tuple[torch.cuda.CUDAGraph, BaseModelOutput]:
        # `torch.cuda.graph` would wait for the step in flight and empty the allocator's cache.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._capture_stream):
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                return graph, forward()
            finally:
                graph.capture_end()


class GraphRunner(ModelRunner):
    """For dense models on one GPU. `torch.compile` fuses each layer's norms, rotary embedding and activation."""

    def __init__(self, network: PreTrainedModel) -> None:
        super().__init__(network, use_triton=True)
        self._dtype, self._group_size = network.dtype, get_group_size(network)
        self._capture_stream = torch.cuda.Stream(network.device)
        self._run_current_graph: (
            Callable[[Callable[[], BaseModelOutput]], BaseModelOutput] | None
        ) = None
        torch.compiler.reset()  # Earlier models of the sweep would count towards the recompilation limit.
        for layer in get_decoder_layers(network):
            layer.forward = torch.compile(layer.forward, dynamic=True, fullgraph=True)

    @property
    def kernels(self) -> str:
        return "triton, compiled layers, CUDA graphs"

    @torch.inference_mode()
    def bind_cache(self, kv_cache: KVCache, limits: Limits, max_length: int) -> StepFunction:
        length = get_buffer_length(limits, max_length, get_padded_token_count(limits.token_budget))
        buffer = torch.empty(length, dtype=torch.int32, device=self.network.device)
        graphs = _GraphCache(self._capture_stream)
        return partial(self._run_padded_step, kv_cache=kv_cache, buffer=buffer, graphs=graphs)

    @torch.inference_mode()
    def _run_padded_step(
        self, step: Step, kv_cache: KVCache, buffer: torch.Tensor, graphs: _GraphCache
    ) -> torch.Tensor:
        token_count = get_padded_token_count(len(step.tokens))
        backend = CudaAttention(
            step, buffer.device, self._dtype, self._group_size, token_count, buffer
        )
        forward_pass = ForwardPass(step, kv_cache, lambda *_: backend)
        self._run_current_graph = partial(graphs.run, token_count)
        try:
            with torch.cuda.device_of(buffer):
                logits = self._call_network(forward_pass, backend.tokens, backend.positions)
        finally:
            self._run_current_graph = None
        return logits[: len(step.logit_row_indices)]

    def _run_decoder(self, decoder_forward: Callable[[], BaseModelOutput]) -> BaseModelOutput:
        assert self._run_current_graph
        return self._run_current_graph(decoder_forward)

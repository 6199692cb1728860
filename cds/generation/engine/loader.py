"""Choose the fastest engine that gives this model's own results."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from transformers import PreTrainedModel

from cds.errors import get_first_line
from cds.generation.engine.memory import release_memory
from cds.generation.engine.packed import PackedEngine
from cds.generation.engine.padded import PaddedEngine
from cds.generation.engine.runner import ModelRunner, is_dispatched
from cds.generation.engine.verification import build_verified_engine, ignores_padding

log = logging.getLogger(__name__)

# A short check cannot see what sets in only at length, such as a window that is applied through the mask.
# So packing is limited to the architectures that the tests run past their windows.
PACKED_ARCHITECTURES = frozenset(
    {"gemma", "gemma3_text", "gpt2", "gpt_neox", "granite", "llama", "mistral", "mixtral", "olmo2"}
    | {"phi", "phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3", "starcoder2"}
)


@dataclass(frozen=True)
class LoadedEngine:
    engine: PackedEngine | PaddedEngine
    fallback_reason: str | None = None
    """Why a faster engine was not used."""

    def describe(self) -> dict[str, str | None]:
        if isinstance(self.engine, PackedEngine):
            return {
                "engine": "packed",
                "kernels": self.engine.runner.kernels,
                "fallback_reason": self.fallback_reason,
            }
        return {"engine": "padded", "kernels": "torch", "fallback_reason": self.fallback_reason}


def load_engine(
    load_network: Callable[[], PreTrainedModel],
    probe: Sequence[int],
    use_cpu_kernels: bool = True,
    use_triton: bool = False,
) -> LoadedEngine:
    """`probe` is the tokens of any text of a few sentences."""
    network = load_network()
    reason = _get_unsupported_reason(network, use_triton)
    runner_factories: list[Callable[[PreTrainedModel], ModelRunner]] = []
    if not reason:
        runner_factories += (
            [_create_graph_runner] if use_triton and _supports_graphs(network) else []
        )
        runner_factories += [
            partial(ModelRunner, use_cpu_kernels=use_cpu_kernels, use_triton=use_triton)
        ]
    for create_runner in runner_factories:
        try:
            engine = build_verified_engine(network, create_runner, probe)
        except Exception as error:  # Whatever failed, the next engine does not depend on it.
            reason = get_first_line(error)
        else:
            if reason:
                log.warning(
                    "Running without compiled layers and CUDA graphs, which is slower: %s.", reason
                )
            return LoadedEngine(engine, reason)
        del network
        release_memory()
        network = load_network()
    log.warning("Using transformers' slower generate for this model: %s.", reason)
    is_batchable = not _rope_depends_on_length(network) and ignores_padding(network, probe)
    return LoadedEngine(PaddedEngine(network, max_batch_size=None if is_batchable else 1), reason)


def _create_graph_runner(network: PreTrainedModel) -> ModelRunner:
    # It imports Triton, which only CUDA builds have.
    from cds.generation.engine.graph_runner import GraphRunner

    return GraphRunner(network)


def _supports_graphs(network: PreTrainedModel) -> bool:
    """Routing to experts reads tensors on the host, which a graph cannot capture."""
    has_experts = any(hasattr(module, "experts") for module in network.modules())
    return network.device.type == "cuda" and not has_experts and not is_dispatched(network)


def _get_unsupported_reason(network: PreTrainedModel, use_triton: bool) -> str | None:
    architecture = network.config.model_type
    if architecture not in PACKED_ARCHITECTURES or not type(network).__module__.startswith(
        "transformers.models."
    ):
        return f"packed attention is not verified for {architecture}"
    if _rope_depends_on_length(network):
        return "its position encoding depends on a sequence's length"
    if network.device.type not in ("cpu", "cuda"):
        return f"there is no packed attention on {network.device.type}"
    if network.device.type == "cuda" and network.dtype == torch.float32 and not use_triton:
        return "FlashAttention needs model.dtype=bfloat16 or float16"
    return None


def _rope_depends_on_length(network: PreTrainedModel) -> bool:
    parameters = str(getattr(network.config.get_text_config(), "rope_parameters", None))
    return "dynamic" in parameters or "longrope" in parameters

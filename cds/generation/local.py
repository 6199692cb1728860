"""`backend=local`: run the model in this process."""

import logging
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from cds.errors import UserError
from cds.generation.engine.detokenizer import Detokenizer
from cds.generation.engine.sequence import SequenceState
from cds.generation.model import PROBE_TEXT, Model
from cds.types import Completion, Record, Request

if TYPE_CHECKING:
    import torch
    from transformers import PreTrainedModel

    from cds.generation.engine.loader import LoadedEngine

log = logging.getLogger(__name__)


class EngineCache:
    """Keeps one engine between the jobs of a sweep, and frees it before the next model loads."""

    def __init__(self) -> None:
        self._engines: dict[Hashable, LoadedEngine] = {}

    def __reduce__(self) -> tuple[type["EngineCache"], tuple[()]]:
        """Weights are never sent to another process."""
        return EngineCache, ()

    def get_or_load(
        self, key: Hashable, load_engine: "Callable[[], LoadedEngine]"
    ) -> "LoadedEngine":
        from cds.generation.engine.memory import release_memory

        if key not in self._engines:
            self._engines.clear()
            release_memory()  # also of the job's encoder
            self._engines[key] = load_engine()
        return self._engines[key]


class Local:
    def __init__(self, model: Model, engine_cache: EngineCache | None = None) -> None:
        self._model = model
        self._engine_cache = engine_cache or EngineCache()
        self._engine_info: Record | None = None

    def get_engine_info(self) -> Record | None:
        """The engine and kernels that `generate` ran on, or None before its first call."""
        return self._engine_info

    def describe(self) -> Record:
        from transformers import MODEL_FOR_CAUSAL_LM_MAPPING

        if self._model.stand_in:
            raise UserError(
                "model.stand_in is for backend=server. Leave it out, or add backend=server."
            )
        if (
            type(self._model.config) not in MODEL_FOR_CAUSAL_LM_MAPPING
            and not self._model.trust_remote_code
        ):
            raise UserError(
                f"{self._model.name} is not a causal language model. Choose another model.name."
            )
        return {
            "backend": "local",
            "revision": self._model.checkpoint.revision,
            "dtype": str(self._dtype).removeprefix("torch."),
            "device": self._device.type,
        }

    def fingerprint(self) -> Record:
        return {"revision": self._model.checkpoint.revision}

    def generate(self, requests: Sequence[Request]) -> Iterator[tuple[int, Completion]]:
        model = self._model
        key = (model.checkpoint, self._dtype, model.device, model.cpu_kernels, model.gpu_kernels)
        loaded = self._engine_cache.get_or_load(key, self._load_engine)
        detokenizer = Detokenizer(model, keep_special_tokens=bool(model.special_reasoning_tokens))
        self._engine_info = loaded.describe()
        states = [
            SequenceState(index, request, detokenizer) for index, request in enumerate(requests)
        ]
        return (
            (state.index, state.completion)
            for state in loaded.engine.generate(states)
            if state.completion
        )

    @cached_property
    def _device(self) -> "torch.device":
        from cds.runtime.devices import choose_device

        return choose_device(self._model.device, "model.device")

    @cached_property
    def _dtype(self) -> "torch.dtype":
        from cds.runtime.devices import choose_dtype, get_checkpoint_dtype

        return choose_dtype(
            self._model.dtype, self._device, get_checkpoint_dtype(self._model.config)
        )

    def _load_engine(self) -> "LoadedEngine":
        from cds.generation.engine.loader import load_engine

        log.info("Loading %s on %s in %s", self._model.name, self._device, self.describe()["dtype"])
        return load_engine(
            self._load_network,
            self._model.tokenizer.encode(PROBE_TEXT),
            self._model.cpu_kernels,
            use_triton=self._model.gpu_kernels == "triton",
        )

    def _load_network(self) -> "PreTrainedModel":
        from transformers import AutoModelForCausalLM, GenerationConfig

        from cds.generation.engine.placement import choose_device_map

        model = self._model
        is_automatic = model.device == "auto" and self._device.type != "cpu"
        network: PreTrainedModel = model.checkpoint.load_weights(
            AutoModelForCausalLM,
            **({"config": model.config} if model.is_qwen1 else {}),
            dtype=self._dtype,
            device_map=choose_device_map(model.config, self._dtype, model.trust_remote_code)
            if is_automatic
            else self._device,
            trust_remote_code=model.trust_remote_code,
        )
        # `generate` would fill whatever we leave unset from the checkpoint's own settings.
        network.generation_config = GenerationConfig()
        return network

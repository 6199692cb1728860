"""Decide which GPUs hold a model under `model.device=auto`."""

import logging

import torch
from transformers import AutoModelForCausalLM, PreTrainedConfig

from cds.generation.engine.memory import get_free_bytes

log = logging.getLogger(__name__)

_MAX_WEIGHT_FRACTION = 0.75  # of one GPU's free memory; the KV cache needs the rest


def choose_device_map(
    config: PreTrainedConfig, dtype: torch.dtype, trust_remote_code: bool
) -> torch.device | str:
    """One GPU if the model fits there: split by layer, it would keep only one of them busy at a time."""
    gpu_count, first_gpu = torch.cuda.device_count(), torch.device("cuda", 0)
    if gpu_count < 2:
        return "auto"
    with torch.device("meta"):
        skeleton = AutoModelForCausalLM.from_config(config, trust_remote_code=trust_remote_code)
    if skeleton.num_parameters() * dtype.itemsize > _MAX_WEIGHT_FRACTION * get_free_bytes(
        first_gpu
    ):
        log.info("The model does not fit one GPU, so its layers are split over %d.", gpu_count)
        return "auto"
    log.info(
        "The model fits one GPU. To use all %d, start this command with "
        "`accelerate launch --multi_gpu --num_processes %d` in place of `python`, or add launcher=joblib to a sweep.",
        gpu_count,
        gpu_count,
    )
    return first_gpu

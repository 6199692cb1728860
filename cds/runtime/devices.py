"""Where a model runs, and in what precision."""

import torch
from transformers import PreTrainedConfig

from cds.errors import UserError


def choose_device(name: str, option: str) -> torch.device:
    """`auto` is the accelerator if there is one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return accelerator or torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise UserError(
            f"{option}={name} is not a device. Use auto, cpu, mps, cuda or cuda:N."
        ) from error
    is_present = (
        accelerator
        and device.type == accelerator.type
        and (device.index or 0) < torch.accelerator.device_count()
    )
    if device.type != "cpu" and not is_present:
        raise UserError(
            f"torch sees no {name} device here. Set {option}=auto, or install a torch that is built for it."
        )
    return device


def get_checkpoint_dtype(config: PreTrainedConfig) -> torch.dtype | None:
    """StarCoder2 was trained in bfloat16, but its config names no dtype."""
    if isinstance(config.dtype, torch.dtype):
        return config.dtype
    return torch.bfloat16 if config.model_type == "starcoder2" else None


def choose_dtype(
    name: str, device: torch.device, checkpoint_dtype: torch.dtype | None
) -> torch.dtype:
    """`auto` is float32 on a CPU, where half precision is often far slower, and otherwise the checkpoint's own."""
    if name != "auto":
        dtype: torch.dtype = getattr(torch, name)
        return dtype
    if device.type == "cpu" or checkpoint_dtype is None:
        return torch.float32
    # float16 cannot replace bfloat16: models trained in one overflow the other without an error.
    if (
        checkpoint_dtype == torch.bfloat16
        and device.type == "cuda"
        and not torch.cuda.is_bf16_supported(False)
    ):
        return torch.float32
    return checkpoint_dtype

"""Describe the software and hardware of a run. None of this is part of its identity."""

import os
import platform
import shutil
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

import cds
from cds.types import Record

_PACKAGES = (
    "torch",
    "transformers",
    "tokenizers",
    "accelerate",
    "datasets",
    "math-verify",
    "sympy",
    "numpy",
)


@cache
def get_versions() -> dict[str, str]:
    versions = {"cds": cds.__version__, "python": platform.python_version()}
    return versions | {package: metadata.version(package) for package in _PACKAGES}


def describe_hardware() -> Record:
    hardware: Record = {
        "system": platform.platform(),
        "cpus": os.cpu_count(),
        "visible_gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
    }
    torch = sys.modules.get("torch")
    if torch:
        hardware["cpu_instructions"] = torch.backends.cpu.get_cpu_capability()
        hardware["gpus"] = [
            torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())
        ]
    return hardware


@cache
def get_git_commit() -> str | None:
    """Returns the commit of cds itself, if it runs from a checkout."""
    root = Path(cds.__file__).parent.parent
    if not ((root / ".git").exists() and shutil.which("git")):
        return None
    command = [
        "git",
        "-C",
        str(root),
        "describe",
        "--always",
        "--dirty",
        "--abbrev=40",
        "--exclude=*",
    ]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None

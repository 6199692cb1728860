"""Launch Hydra on a list of arguments, and resolve the config that it composes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from hydra import version
from hydra._internal.utils import _run_hydra, get_args_parser
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from cds.config.credentials import reject_credentials
from cds.config.schema import Config
from cds.defaults import CACHE_DIR, CONF_DIR
from cds.errors import UserError
from cds.runtime import gpus
from cds.types import Record
from cds.validation import translate_validation_errors


def _resolve_if_worked(worked: str, direct: str, *, _root_: DictConfig) -> str:
    has_solutions = _root_.dataset.get("solution", True)
    return worked if _root_.scoring == "generation" and has_solutions else direct


OmegaConf.register_new_resolver("user_cache_dir", lambda: CACHE_DIR, replace=True)
OmegaConf.register_new_resolver("if_worked", _resolve_if_worked, replace=True)
OmegaConf.register_new_resolver(
    "gpus_or_one", lambda: len(gpus.list_visible_gpus()) or 1, replace=True
)


def launch_hydra(
    arguments: Sequence[str],
    config_name: str,
    run_job: Callable[[DictConfig], None],
    on_sweep_start: Callable[[Path], None],
) -> None:
    """The equivalent of `hydra.main`, which reads only `sys.argv`."""
    version.setbase("1.3")
    parser = get_args_parser()
    options = parser.parse_intermixed_args(arguments)
    # Hydra builds its callbacks from the config, so a resolver is the only way to pass one an object.
    # --resolve only prints the config, and cannot print a function.
    listener = None if options.resolve else on_sweep_start
    OmegaConf.register_new_resolver("on_sweep_start", lambda: listener, replace=True)
    _run_hydra(options, parser, run_job, str(CONF_DIR), config_name)


def resolve_config(hydra_config: DictConfig) -> tuple[Record, Config]:
    """Returns the config as plain values, and validated."""
    resolved = cast(
        Record, OmegaConf.to_container(hydra_config, resolve=True, throw_on_missing=True)
    )
    reject_credentials(resolved)
    with translate_validation_errors():
        return resolved, Config.model_validate(resolved)


def reject_shadowed_files() -> None:
    """Hydra silently prefers a built-in file to one of the same name under --config-dir."""
    runtime = HydraConfig.get().runtime
    directories = {
        Path(source.path) for source in runtime.config_sources if source.provider == "command-line"
    }
    chosen_files = [Path(group, f"{choice}.yaml") for group, choice in runtime.choices.items()]
    for directory in directories:
        for file in chosen_files:
            if (
                directory.resolve() != CONF_DIR
                and (directory / file).exists()
                and (CONF_DIR / file).exists()
            ):
                raise UserError(
                    f"{directory / file} has the name of a built-in config, which would be used instead. Rename it."
                )

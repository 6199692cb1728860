"""Locate a checkpoint on the Hub or on disk, pin its revision, and translate loading errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from cds.errors import UserError, get_first_line
from cds.runtime.fingerprints import compute_directory_fingerprint
from cds.runtime.progress import get_tqdm_options


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    """A Hub commit hash, or a fingerprint of a local directory's files."""
    directory: Path
    config_key: str
    """The option that `name` came from, for error messages."""

    def fetch_file(self, filename: str) -> Path:
        from huggingface_hub import hf_hub_download

        if (self.directory / filename).is_file():
            return self.directory / filename
        if Path(self.name).is_dir():
            raise UserError(
                f"{self.name} has no {filename}. Set {self.config_key} to a complete checkpoint."
            )
        with translate_hub_errors(self.name, self.config_key):
            return Path(hf_hub_download(self.name, filename, revision=self.revision))

    def load_pretrained(self, auto_class: Any, **options: object) -> Any:
        with translate_hub_errors(self.name, self.config_key):
            return auto_class.from_pretrained(self.name, revision=self.revision, **options)

    def load_weights(
        self, auto_class: type, optional_prefix: str | None = None, **options: object
    ) -> Any:
        """Rejects missing weights, which transformers would initialize randomly.

        Weights whose names start with `optional_prefix` may be missing.
        """
        configure_loading_progress()
        model, loading_info = self.load_pretrained(auto_class, output_loading_info=True, **options)
        missing_keys = sorted(
            key
            for key in loading_info["missing_keys"]
            if not (optional_prefix and key.startswith(optional_prefix))
        )
        if missing_keys:
            raise UserError(
                f"{self.name} lacks {len(missing_keys)} of the weights of a "
                f"{type(model).__name__}, such as {missing_keys[0]}. "
                f"Set {self.config_key} to a complete checkpoint of that architecture."
            )
        return model.eval().requires_grad_(False)


def configure_loading_progress() -> None:
    """Applies our tqdm options to transformers' progress bars."""
    from transformers.utils.logging import set_tqdm_hook

    set_tqdm_hook(lambda factory, args, kwargs: factory(*args, **kwargs | get_tqdm_options()))


def locate_checkpoint(name: str, revision: str | None, config_key: str) -> Checkpoint:
    """Downloads at most the checkpoint's config.json."""
    directory = Path(name).expanduser()
    if not directory.is_dir():
        return _locate_on_hub(name, revision, config_key)
    if not (directory / "config.json").is_file():
        raise UserError(
            f"{directory} has no config.json. Set {config_key} to a directory written by save_pretrained."
        )
    fingerprint = compute_directory_fingerprint(directory)
    return Checkpoint(str(directory.resolve()), fingerprint, directory, config_key)


@cache  # A sweep resolves a branch to one commit, even if the branch moves while it runs.
def _locate_on_hub(name: str, revision: str | None, config_key: str) -> Checkpoint:
    from huggingface_hub import hf_hub_download

    with translate_hub_errors(name, config_key):
        snapshot_directory = Path(hf_hub_download(name, "config.json", revision=revision)).parent
    return Checkpoint(name, snapshot_directory.name, snapshot_directory, config_key)


@contextmanager
def translate_hub_errors(name: str, config_key: str) -> Iterator[None]:
    """Converts errors from downloading or loading `name` into a `UserError`."""
    from huggingface_hub import errors
    from safetensors import SafetensorError

    try:
        yield
    except errors.GatedRepoError as error:
        raise UserError(
            f"{name} is gated. Request access at https://huggingface.co/{name}, then run `hf auth login`."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise UserError(
            f"{name} is neither a directory nor a Hub repository that you can read. "
            f"Check {config_key}, or run `hf auth login` if it is private."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise UserError(
            f"{name} has no such revision. Specify an existing branch, tag or commit."
        ) from error
    except errors.LocalEntryNotFoundError as error:
        reason = get_first_line(error.__cause__ or error)
        raise UserError(
            f"{name} is not cached, and the Hub did not serve it ({reason}). "
            f"Check the network and HF_HUB_OFFLINE, or set {config_key} to a local copy."
        ) from error
    except (OSError, ValueError, SafetensorError) as error:
        raise UserError(
            f"Cannot load {name}: {get_first_line(error)}. Check {config_key}."
        ) from error

"""Find a finished run without building its prompts, which needs torch, an encoder and a tokenizer."""

import re
from contextlib import suppress
from pathlib import Path

from cds.errors import UserError
from cds.pipeline.environment import get_versions
from cds.runs.directory import Run
from cds.runs.records import RUN_ID_LENGTH
from cds.storage.files import open_atomic
from cds.storage.hashing import compute_digest, compute_source_hash


class RunIndex:
    """A cache from a job's inputs to its run id. A miss costs the selection, and never a generation."""

    def __init__(self, output_dir: Path, inputs: object) -> None:
        # The key includes cds's source, because any edit may change the prompts.
        key = compute_digest([inputs, compute_source_hash(), get_versions()])
        self._output_dir = output_dir
        self._entry_path = output_dir / ".finished" / key

    def find_finished_run(self) -> Run | None:
        with suppress(OSError, ValueError):
            run_id = self._entry_path.read_text()
            if re.fullmatch(rf"\w{{{RUN_ID_LENGTH}}}", run_id):
                return Run.find_finished(self._output_dir, run_id)
        return None

    def add_run(self, run: Run) -> None:
        with suppress(UserError), open_atomic(self._entry_path) as file:
            file.write(run.record.id.encode())

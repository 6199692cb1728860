"""What the benchmarks share: a job from the usual overrides, and a peer in an environment of its own."""

import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from cds.cli.library_output import configure_library_output
from cds.pipeline.actions import select_and_prompt
from tests import helpers

configure_library_output()


def create_job(overrides):
    return helpers.create_job(*overrides)


def build_prompts(job):
    return select_and_prompt(job, job.data.load_questions(), job.data.load_pool())[1]


def run_peer(python, peer, timeout=None, **work):
    """Returns the seconds and outputs of a function in peers.py, or None if it took more than `timeout` seconds."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "work.json")
        path.write_text(json.dumps(work))
        command = [
            python,
            "-P",
            Path(__file__).with_name("peers.py"),
            peer,
            path,
            str(timeout or 0),
        ]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"TQDM_DISABLE": "1"}
        )
        if done.returncode == -signal.SIGALRM:
            return None
        if done.returncode:
            raise RuntimeError(f"{peer} failed:\n{done.stderr}")
        return json.loads(path.read_text())

import json
import os
import resource
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from cds import cli
from cds.cli.hydra_config import resolve_config
from cds.cli.job_factory import JobFactory
from cds.defaults import CONF_DIR
from cds.tasks.template import Template
from cds.types import Example
from tests import tiny

ROOT = Path(__file__).parent.parent
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M"


def create_example(name, difficulty=None, question=None, subject=None):
    metadata = {"difficulty": difficulty, "subject": subject}
    return Example(str(name), question or f"question {name}", f"solution {name}", "1", metadata)


def create_job(*overrides):
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        resolved, config = resolve_config(compose("config", list(overrides)))
    return JobFactory().create_job(resolved, config, overrides, config.output_dir)


def run_with_limits(arguments, directory, max_file_bytes=None):
    """Runs the command line in a child process, at batch size 1 so that it can be stopped between completions."""
    tiny.limit_batch_size_to_one()
    os.dup2(os.open(directory / "stderr.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    if max_file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    cli.main(arguments)


def create_template(**changes):
    shipped = OmegaConf.to_container(OmegaConf.load(ROOT / "conf/dataset/template/worked.yaml"))
    del shipped["_target_"]
    return Template(**shipped | changes)


def read_samples(run):
    return read_lines(run.directory / "samples.jsonl")


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@contextmanager
def serve_http(respond):
    """A loopback server's URL. `respond(request)` gives the status, headers and body of each reply."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = respond(self)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_GET = do_HEAD = do_POST = answer

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # A client may hang up first.
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def get_closed_url():
    with serve_http(None) as url:
        return url

import shutil
import threading
import time

import pytest

from cds.errors import UserError
from cds.generation.model import Model
from cds.generation.server import Server
from cds.types import Completion, Decoding, Prompt, Request, Stop
from tests import tiny
from tests.generation.llama_server import export, llama_server
from tests.generation.mock_api import make_response, serve_mock_api
from tests.helpers import SMALL_MODEL, get_closed_url, read_samples

CHAT_MODEL = f"{SMALL_MODEL}-Instruct"
SMALL_JOB = [
    f"model.name={CHAT_MODEL}",
    "selector=uniform",
    "k=1",
    "seeds=0",
    "limit=2",
    "max_new_tokens=40",
    "model.window=256",
]


@pytest.fixture(scope="module")
def llama_server_url(tmp_path_factory):
    if not shutil.which("llama-server"):
        pytest.skip("needs llama.cpp's llama-server on the PATH")
    weights = export(CHAT_MODEL, tmp_path_factory.mktemp("gguf") / "model.gguf")
    precision_options = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    sampling_options = [
        "--temp",
        "2",
        "--repeat-penalty",
        "2",
        "--presence-penalty",
        "2",
        "--dry-multiplier",
        "2",
    ]
    with llama_server(
        weights,
        "--alias",
        CHAT_MODEL,
        "--ctx-size",
        "512",
        "--parallel",
        "2",
        *precision_options,
        *sampling_options,
    ) as url:
        yield url
    weights.unlink()


@pytest.mark.parametrize(("api", "chat"), [("completions", "false"), ("chat", "true")])
def test_llama_server_matches_the_local_backend(cds, llama_server_url, api, chat):
    [local_run] = cds(*SMALL_JOB, f"model.chat={chat}")
    [server_run] = cds(
        *SMALL_JOB,
        f"model.chat={chat}",
        "backend=server",
        f"backend.url={llama_server_url}",
        f"backend.api={api}",
    )
    fields = ("id", "demonstrations", "completion", "finish_reason", "correct")
    expected, actual = (
        [[sample[field] for field in fields] for sample in read_samples(run)]
        for run in (local_run, server_run)
    )
    assert actual == expected


def test_llama_server_with_another_model_is_rejected(cds, llama_server_url, model_directory):
    server = ["backend=server", f"backend.url={llama_server_url}"]
    assert f"serves {CHAT_MODEL}, not" in cds.get_error(*server)
    assert "does not use the tokenizer" in cds.get_error(
        *server, f"model.name={CHAT_MODEL}", f"model.stand_in={model_directory}", "model.window=256"
    )


def test_a_prompt_beyond_llama_servers_context_length_raises_an_error(cds, llama_server_url):
    assert "model.window" in cds.get_error(
        f"model.name={CHAT_MODEL}", "backend=server", f"backend.url={llama_server_url}"
    )
    assert cds.read_runs() == []


def generate_completions(url, count=1, decoding=None, **options):
    decoding = decoding or Decoding(8, Stop(("\nQ",), "Answer:"))
    requests = [
        Request(Prompt((), "Q"), [1, request_index], decoding, 2**40 + request_index)
        for request_index in range(count)
    ]
    return dict(Server(Model("served"), url, **options).generate(requests))


def test_concurrency_is_bounded_and_responses_are_matched_to_requests():
    in_flight, in_flight_counts, barrier = set(), [], threading.Barrier(3, timeout=20)

    def handle_request(body):
        in_flight.add(request_index := body["prompt"][1])
        barrier.wait()
        in_flight_counts.append(len(in_flight))
        in_flight.remove(request_index)
        return make_response(body, str(request_index))

    with serve_mock_api(handle_request) as (url, _):
        completions = generate_completions(url, 12, concurrency=3)
    assert {index: completion.text for index, completion in completions.items()} == {
        index: str(index) for index in range(12)
    }
    assert max(in_flight_counts) == 3


def test_resuming_after_a_server_failure_repeats_no_request(cds, model_directory):
    def handle_request(body):
        if isinstance(body["prompt"], str):
            return 200, {"choices": []}
        if len(completed_prompts) >= max_completions:
            return 500, {}
        completed_prompts.append(tuple(body["prompt"]))
        return make_response(body)

    completed_prompts, max_completions = [], 4
    with serve_mock_api(handle_request) as (url, _):
        job = ["backend=server", f"backend.url={url}", "backend.retries=0", "backend.concurrency=3"]
        job += ["model.name=served", f"model.stand_in={model_directory}", "selector=uniform"]
        assert "server's log" in cds.get_error(*job)
        assert [run.is_complete for run in cds.read_runs()] == [False]
        max_completions = 99
        cds(*job)
    assert [run.is_complete for run in cds.read_runs()] == [True]
    assert len(completed_prompts) == len(set(completed_prompts)) == 9


def test_transient_errors_are_retried():
    error_responses = [(429, {}), (503, {})]
    with serve_mock_api(
        lambda body: (
            error_responses.pop()
            if error_responses
            else make_response(body, " Answer: 4\nmore", "length")
        )
    ) as (url, _):
        assert generate_completions(url) == {0: Completion(" Answer: 4", "stop", 1)}


@pytest.mark.parametrize(
    ("handle_request", "message"),
    [
        (lambda body: (500, {}), "server's log"),
        (lambda body: (404, {}), "ends in /v1"),
        (lambda body: (200, {"choices": []}), "did not finish"),
        (lambda body: make_response(body, reason="abort"), "finish_reason: abort"),
        (lambda body: make_response(body, reason="length"), "after 1 of 8 tokens"),
        (lambda body: make_response(body, prompt_tokens=3), "read 3 tokens of a prompt that has 2"),
        (lambda body: (200, b'{"choices": [{"te'), "truncated or invalid JSON"),
        (lambda body: (200, b"<html>Welcome</html>"), "HTML instead of JSON"),
        (lambda body: make_response(body, [{"text": "4"}]), r"invalid `choices\.0\.text`"),
        (lambda body: make_response(body, None), "null reply"),
        (lambda body: time.sleep(1) or make_response(body), "backend.timeout"),
    ],
)
def test_a_failed_request_raises_an_error(handle_request, message):
    with serve_mock_api(handle_request) as (url, _), pytest.raises(UserError, match=message):
        generate_completions(url, 3, retries=0, timeout=0.3 if "timeout" in message else 20)


def test_an_unreachable_server_fails_before_embedding(cds):
    assert "server is running" in cds.get_error(
        "backend=server", f"backend.url={get_closed_url()}", "backend.retries=0"
    )
    assert not cds.defaults["cache_dir"].exists()


@pytest.mark.parametrize("listing", [{"max_model_len": 300}, {"meta": {"n_ctx": 300}}])
def test_describe_checks_the_servers_context_length(model_directory, listing):
    with (
        serve_mock_api(make_response, listing) as (url, _),
        pytest.raises(UserError, match=r"model\.window=300"),
    ):
        Server(Model("served", stand_in=str(model_directory)), url).describe()


def test_sampling_sends_its_seed_and_no_top_k():
    with serve_mock_api(make_response) as (url, bodies):
        generate_completions(url, 2, Decoding(8, temperature=0.2, top_p=0.95))
    assert {
        (body["temperature"], body["top_p"], body["top_k"], body["seed"]) for body in bodies
    } == {
        (0.2, 0.95, -1, 0),
        (0.2, 0.95, -1, 1),
    }


def test_a_hosted_api_gets_standard_fields_and_its_key_is_never_saved(cds, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    stand_in = tiny.save_model(
        tmp_path / "stand-in", words=tiny.tokenizer(chat_template=tiny.CHAT_TEMPLATE)
    )
    hosted = ["backend=server", "backend.api=chat", "backend.hosted=true", "wandb.mode=offline"]
    hosted += ["model.name=big-model", f"model.stand_in={stand_in}", "model.window=100000"]
    with serve_mock_api(make_response) as (url, bodies):
        [run] = cds(*hosted, f"backend.url={url}")
    assert run.record.labels["model"] == "big-model"
    assert (bodies[-1]["key"], bodies[-1]["max_completion_tokens"]) == ("Bearer sk-made-up", 6)
    assert "top_k" not in bodies[-1]
    with serve_mock_api(lambda body: (401, {"error": body["key"]})) as (url, _):
        message = cds.get_error(*hosted, f"backend.url={url}")
    assert "OPENAI_API_KEY" in message and "sk-made-up" not in message
    assert not [
        path
        for path in cds.output_dir.rglob("*")
        if path.is_file() and b"sk-made-up" in path.read_bytes()
    ]


@pytest.mark.parametrize(
    "address", ["user:hunter2@127.0.0.1:1/v1", "127.0.0.1:1/v1?api-key=hunter2"]
)
def test_a_secret_in_a_url_is_rejected_before_it_is_saved(cds, address):
    assert "hunter2" not in cds.get_error("-m", "backend=server", f"backend.url='http://{address}'")
    assert not cds.output_dir.exists()

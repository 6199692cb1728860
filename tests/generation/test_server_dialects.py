"""The behaviour of particular servers, and a served model's identity."""

import json
import shutil
from itertools import count

import pytest

from cds.generation.completion_cache import CompletionCache
from cds.generation.server_fingerprint import ProbeResult, get_or_assign_fingerprint
from tests import tiny
from tests.generation.mock_api import make_response, serve_mock_api
from tests.helpers import read_samples


@pytest.fixture(scope="module")
def chat_directory(tmp_path_factory):
    words = tiny.tokenizer(chat_template=tiny.CHAT_TEMPLATE + "{{ effort }}")
    return tiny.save_model(tmp_path_factory.mktemp("models") / "chat", words=words)


@pytest.fixture
def job(chat_directory):
    """Returns the overrides for a server's URL."""
    model = ["model.name=served", f"model.stand_in={chat_directory}", "backend=server"]
    selection = ["selector=uniform", "retriever=bm25", "k=2", "seeds=0"]
    return lambda url, *more: [*model, *selection, f"backend.url={url}", *more]


def is_question(body):
    """False for the probes that precede a job."""
    return isinstance(body.get("prompt"), list) or len(body.get("messages", ())) > 1


def make_chat_response(message, reason="stop", **usage):
    counts = {"prompt_tokens": 10_000, "completion_tokens": 6} | usage
    return 200, {"choices": [{"message": message, "finish_reason": reason}], "usage": counts}


def serve_replies(reply, probe_text="probe", **options):
    def handle_request(body):
        if is_question(body):
            return reply(body)
        return 200, {"choices": [{"text": probe_text, "finish_reason": "length"}]}

    return serve_mock_api(handle_request, **options)


def test_a_hosted_reasoning_model_gets_only_the_fields_that_it_accepts(cds, job):
    def handle_request(body):
        for name in ("stop", "temperature", "top_p", "frequency_penalty", "max_tokens"):
            if name in body:
                return 400, {"error": {"message": "Unsupported parameter.", "param": name}}
        return make_chat_response({"content": "It is \\boxed{7}.\n### Question: \\boxed{8}"})

    options = [
        "backend.api=chat",
        "backend.hosted=true",
        "model.window=100000",
        "max_new_tokens=null",
    ]
    with serve_mock_api(handle_request) as (url, bodies):
        [run] = cds(*job(url, *options, "backend.extra_body={reasoning_effort:low}"))
    expected = {"max_completion_tokens": 16_384, "store": False, "reasoning_effort": "low"}
    assert bodies[-1].keys() - {"model", "messages", "key"} == expected.keys()
    assert run.record.engines == [{"engine": "server", "request": expected}]
    assert run.record.identity.model.refused_fields == ["temperature", "top_p"]
    assert run.record.identity.max_new_tokens == 16_384
    assert {sample["prediction"] for sample in read_samples(run)} == {"7"}


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_is_stored_and_a_null_reply_is_retried(cds, job, field):
    responses = [
        make_chat_response({field: "\\boxed{1}", "content": None}),
        make_chat_response({field: "\\boxed{1}", "content": "2"}),
        make_chat_response({field: "\\boxed{1}", "content": None}, "length"),
    ]
    options = [
        "backend.api=chat",
        "limit=2",
        "backend.concurrency=1",
        "+model.chat_template_kwargs.effort=low",
    ]
    with serve_replies(lambda _: responses.pop(0)) as (url, bodies):
        [run] = cds(*job(url, *options))
    assert {(sample["completion"], sample["prediction"]) for sample in read_samples(run)} == {
        ("<think>\n\\boxed{1}\n</think>\n\n2", "2"),
        ("<think>\n\\boxed{1}", None),
    }
    assert (run.metrics.unparsed, run.metrics.hit_length_limit) == (1, 1)
    assert bodies[-1]["chat_template_kwargs"] == {"effort": "low"} and "stop" not in bodies[-1]


def test_a_null_reply_is_never_cached(cds, job):
    contents = [None, "1", "1", "1"]
    with serve_replies(lambda _: make_chat_response({"content": contents.pop(0)})) as (url, _):
        arguments = job(url, "backend.api=chat", "backend.retries=0")
        assert "null reply" in cds.get_error(*arguments)
        cds.run(*arguments)
    assert [sample["completion"] for sample in read_samples(*cds.read_runs())] == ["1"] * 3


def test_refusals_and_filtered_replies_are_counted(cds, job):
    responses = [
        make_chat_response({"content": None, "refusal": "The answer is 3."}),
        make_chat_response({"content": None}, "content_filter"),
        (400, {"error": {"message": "Filtered.", "code": "content_filter"}}),
    ]
    with serve_replies(lambda _: responses.pop()) as (url, _):
        [run] = cds(*job(url, "backend.api=chat"))
    assert (run.metrics.failures, run.metrics.unparsed) == ({"content_filter": 2, "refusal": 1}, 3)


@pytest.mark.parametrize(
    ("message", "listing", "cause"),
    [
        (None, None, "null `message`"),
        ({"content": [{"type": "text"}]}, None, "invalid `choices.0.message.content`"),
        ({"content": "1"}, b"<!doctype html>", "/models returned HTML"),
    ],
)
def test_a_malformed_response_gives_one_line(cds, job, message, listing, cause):
    with serve_replies(lambda _: make_chat_response(message), raw_listing=listing) as (url, _):
        error = cds.get_error(*job(url, "backend.api=chat"))
    assert cause in error and "\n" not in error


def test_null_usage_is_reported_once(cds, job, capsys):
    response = make_chat_response({"content": "1"}, prompt_tokens=None, completion_tokens=None)
    with serve_replies(lambda _: response) as (url, _):
        [run] = cds(*job(url, "backend.api=chat"))
    assert run.metrics.completion_tokens is None
    assert capsys.readouterr().err.count("reports no `usage`") == 1


def test_a_server_that_accepts_only_text_prompts_works(cds, job):
    def handle_request(body):
        if isinstance(body["prompt"], list):
            return 400, {"error": "cannot unmarshal array into field prompt of type string"}
        return make_response(body, prompt_tokens=len(tiny.tokenizer().encode(body["prompt"])))

    with serve_mock_api(handle_request, {"id": "served:latest"}) as (url, _):
        [run] = cds(*job(url))
    assert {sample["prediction"] for sample in read_samples(run)} == {"42"}


@pytest.mark.parametrize("context_length", [50, 5000])
def test_a_truncated_chat_prompt_is_told_from_another_tokenizer(cds, job, context_length):
    def reply(body):
        word_count = sum(len(message["content"].split()) for message in body["messages"])
        return make_chat_response({"content": "1"}, prompt_tokens=min(word_count, context_length))

    with serve_replies(reply) as (url, _):
        if context_length == 50:
            assert "read 50 tokens" in cds.get_error(*job(url, "backend.api=chat"))
        else:
            assert cds(*job(url, "backend.api=chat"))[0].is_complete


def test_a_completion_two_tokens_short_of_the_limit_is_cut_off(cds, job):
    with serve_replies(lambda body: make_response(body, "x", "length", completion_tokens=4)) as (
        url,
        _,
    ):
        [run] = cds(*job(url))
    assert run.metrics.hit_length_limit == 3


def test_extra_body_cannot_override_a_recorded_setting(cds, job):
    arguments = job("http://127.0.0.1:1/v1", "backend.extra_body={temperature:1}")
    assert "Use dataset.temperature" in cds.get_error(*arguments)


def test_another_model_behind_the_same_url_and_name_gives_a_new_run(cds, job):
    def handle_request(body):
        response = make_response(body, served_text)
        return response if is_question(body) else (200, response[1] | {"usage": None})

    with serve_mock_api(handle_request) as (url, _):
        for served_text in ("1", "2"):
            [run] = cds(*job(url))
            assert {sample["completion"] for sample in read_samples(run)} == {served_text}


def test_a_server_on_another_port_keeps_its_completions(cds, job):
    with (
        serve_replies(make_response) as (url, _),
        serve_replies(make_response) as (moved_url, bodies),
    ):
        cds(*job(url, "limit=3"))
        assert cds(*job(moved_url, "limit=3")) == []
        assert len(cds(*job(moved_url, "limit=2"))) == 1
    assert not any(map(is_question, bodies))


def test_a_fingerprint_tolerates_rounding_and_separates_models(tmp_path):
    def get_fingerprint(offset=0.0, last_token="c"):
        tokens = [("a", -1 + offset), ("b", -2 - offset), (last_token, -1.5)]
        results = [ProbeResult(text="", tokens=tokens), ProbeResult(text="", tokens=tokens[:2])]
        return get_or_assign_fingerprint(results, tmp_path)

    original = get_fingerprint()
    assert get_fingerprint(0.01) == get_fingerprint(last_token="tied") == original
    assert get_fingerprint(0.1) != original


@pytest.mark.parametrize("is_same_model", [True, False])
def test_completions_of_format_1_are_reused_if_the_server_reproduces_them(cds, job, is_same_model):
    text, request_counter = "1", count()

    def reply(body):
        next(request_counter)
        return make_response(body, text)

    with serve_replies(reply) as (url, _):
        arguments = job(url, "limit=12", "model.chat=false")
        cds(*arguments)
        [log_path] = cds.output_dir.glob("completions/*/*.log")
        lines = log_path.read_bytes()
        shutil.rmtree(cds.output_dir)
        format_1 = {"name": "served", "remote_code": False, "backend": "server", "url": url}
        format_1 |= {"api": "completions", "hosted": False, "served": {}}
        with CompletionCache(cds.output_dir / "completions", format_1).open_writer():
            next(cds.output_dir.glob("completions/*/*.log")).write_bytes(lines)
        text, request_counter = "1" if is_same_model else "2", count()
        [run] = cds(*arguments)
    assert {sample["completion"] for sample in read_samples(run)} == {text}
    assert next(request_counter) == (8 if is_same_model else 20)
    assert url not in json.dumps(run.record.identity.to_dict())

"""A loopback server that imitates OpenAI's API."""

import json
from contextlib import contextmanager

from tests.helpers import serve_http


def make_response(body, text="42", reason="stop", **usage):
    counts = {"prompt_tokens": len(body.get("prompt", "")), "completion_tokens": 1} | usage
    return 200, {
        "choices": [{"text": text, "message": {"content": text}, "finish_reason": reason}],
        "usage": counts,
    }


@contextmanager
def serve_mock_api(handle_request, model_metadata=None, raw_listing=None):
    """Injects faults. Yields the server's URL and the list of request bodies."""
    bodies = []

    def route_request(request):
        if request.path.endswith("/models"):
            listing = {"data": [{"id": "served"} | (model_metadata or {})]}
            status, content = 200, raw_listing or listing
        else:
            bodies.append(
                body := json.loads(request.body) | {"key": request.headers["Authorization"]}
            )
            status, content = handle_request(body)
        return (
            status,
            {"Content-Type": "application/json", "Retry-After-Ms": 1},
            content if isinstance(content, bytes) else json.dumps(content).encode(),
        )

    with serve_http(route_request) as url:
        yield f"{url}/v1", bodies

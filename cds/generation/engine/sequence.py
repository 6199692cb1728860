"""The state of one request while it is generated."""

from cds.generation.engine.detokenizer import Detokenizer
from cds.types import Completion, Request


class SequenceState:
    """Collects `output_tokens`. `completion` is None until one of them ends the sequence."""

    def __init__(self, index: int, request: Request, detokenizer: Detokenizer) -> None:
        self.index, self.request = index, request
        self.output_tokens: list[int] = []
        self.completion: Completion | None = None
        self._detokenizer = detokenizer
        self._log_likelihood = 0.0

        stop = request.decoding.stop
        markers = (*stop.strings, stop.answer_header or "")
        self._tail_length = max(1, *(len(marker.encode()) for marker in markers))
        self._tail = ""
        self._has_answer_header = False

    @property
    def max_length(self) -> int:
        return len(self.request.tokens) + self.request.decoding.max_new_tokens

    def append_token(self, token: int, log_probability: float = 0.0) -> None:
        self.output_tokens.append(token)
        self._log_likelihood += log_probability
        if not self.request.continuation:
            self._finish_if_stopped(token)
        elif len(self.output_tokens) == len(self.request.continuation):
            self.completion = Completion("", "stop", len(self.output_tokens), self._log_likelihood)

    def _finish_if_stopped(self, token: int) -> None:
        decoding, token_count = self.request.decoding, len(self.output_tokens)
        is_end_token = token in self._detokenizer.eos_token_ids
        is_at_limit = token_count == decoding.max_new_tokens
        if is_end_token or is_at_limit or self._scan_for_stop(token):
            text = self._detokenizer.decode(
                self.output_tokens[:-1] if is_end_token else self.output_tokens
            )
            stop_index = decoding.stop.find_end(text)
            if is_end_token or stop_index is not None:
                self.completion = Completion(text[:stop_index], "stop", token_count)
            elif is_at_limit:
                self.completion = Completion(text, "length", token_count)

    def _scan_for_stop(self, token: int) -> bool:
        """Whether `token` may complete a stop. Decoding all the output at every token would be quadratic."""
        token_text, stop = self._detokenizer.decode_token(token), self.request.decoding.stop
        if "\ufffd" in token_text:
            self._tail = self._detokenizer.decode(self.output_tokens[-self._tail_length :])
        else:
            self._tail = self._tail[-self._tail_length :] + token_text
        if stop.answer_header is not None and stop.answer_header in self._tail:
            self._has_answer_header = True
        may_end_answer_line = self._has_answer_header and "\n" in token_text
        return may_end_answer_line or any(map(self._tail.__contains__, stop.strings))

"""How llama-server, OpenAI and Ollama spell a request, an answer, a stream and an error."""

import json
import secrets
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from rest_lsp.http.asking import Answer, Ask, Fields, Hole, Refusal
from rest_lsp.http.markers import hole_in

Json = dict[str, Any]

_MOST_CHOICES = 8
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error"}
_ERROR_TYPES |= {429: "rate_limit_error", 500: "server_error", 503: "unavailable_error"}


def compact(value: object) -> str:
    """llama.vim looks for `"content":"`, with no space."""
    return json.dumps(value, separators=(",", ":"))


class Dialect(ABC):
    """For one request."""

    stream_type = "text/event-stream"
    stream_end = ""
    ask: Ask

    def __init__(self, fields: Fields, model: str) -> None:
        self.fields, self.model = fields, model

    @abstractmethod
    def whole(self, answer: Answer) -> object: ...

    @abstractmethod
    def piece(self, text: str) -> Json: ...

    @abstractmethod
    def last_piece(self, answer: Answer) -> Json: ...

    @staticmethod
    def error(refusal: Refusal) -> Json:
        kind = _ERROR_TYPES.get(refusal.status, "invalid_request_error")
        return {"error": {"code": refusal.status, "message": str(refusal), "type": kind}}

    def framed(self, event: Json) -> str:
        return f"data: {compact(event)}\n\n"

    def _prompt(self) -> Hole | str:
        listed = self.fields.body.get("prompt")
        fields = (
            Fields({"prompt": listed[0]})
            if isinstance(listed, list) and len(listed) == 1
            else self.fields
        )
        prompt, suffix = fields.get("prompt", ""), self.fields.get("suffix", "")
        if suffix:
            return Hole(prompt, suffix)
        return hole_in(prompt) or (Hole(prompt, "") if "suffix" in self.fields.body else prompt)


class Llama(Dialect):
    def __init__(self, fields: Fields, model: str) -> None:
        super().__init__(fields, model)
        count = fields.number("n_cmpl", 1, 1, _MOST_CHOICES)
        self.ask = fields.ask(self._prompt(), "n_predict", count, fields.get("stream", False))

    def whole(self, answer: Answer) -> object:
        found = [self._chosen(self._result(answer, at, it)) for at, it in enumerate(answer.texts)]
        return found if self.ask.count > 1 else found[0]

    def piece(self, text: str) -> Json:
        return {"index": 0, "content": text, "stop": False}

    def last_piece(self, answer: Answer) -> Json:
        return self._result(answer, 0, "")

    def _result(self, answer: Answer, index: int, text: str) -> Json:
        timings: Json = {"cache_n": max(answer.prompt_tokens - answer.tokens_read, 0)}
        for name, count, ms in (
            ("prompt", answer.tokens_read, answer.reading_ms),
            ("predicted", answer.tokens, answer.writing_ms),
        ):
            timings |= {f"{name}_n": count, f"{name}_ms": float(ms)}
            timings[f"{name}_per_token_ms"] = ms / count if count else 0.0
            timings[f"{name}_per_second"] = 1000 * count / ms if ms else 0.0
        return {
            "index": index,
            "content": text,
            "model": self.model,
            "stop": True,
            "stop_type": "word" if answer.stopped_by else "limit" if answer.is_cut else "eos",
            "stopping_word": answer.stopped_by,
            "tokens_evaluated": answer.prompt_tokens,
            "tokens_predicted": answer.tokens,
            "tokens_cached": timings["cache_n"],
            "truncated": False,
            "timings": timings,
        }

    def _chosen(self, result: Json) -> Json:
        """`response_fields` names an inner one as `timings/prompt_n`, and so does the answer."""
        flat = result | {f"timings/{name}": value for name, value in result["timings"].items()}
        wanted = self.fields.get("response_fields", list[Any]())
        return {name: value for name, value in flat.items() if name in wanted} if wanted else result


class LlamaInfill(Llama):
    def _prompt(self) -> Hole:
        get, extras = self.fields.get, map(Fields, self.fields.get("input_extra", list[Any]()))
        if not {"input_prefix", "input_suffix"} & self.fields.body.keys():
            raise Refusal(400, "'input_prefix' and 'input_suffix' are missing.")
        files = tuple((it.get("filename", ""), it.get("text", "")) for it in extras)
        return Hole(get("input_prefix", "") + get("prompt", ""), get("input_suffix", ""), files)


class OpenAi(Dialect):
    stream_end = "data: [DONE]\n\n"

    def __init__(self, fields: Fields, model: str) -> None:
        super().__init__(fields, model)
        if "prompt" not in fields.body:
            raise Refusal(400, "'prompt' is missing.")
        count = fields.number("n", 1, 1, _MOST_CHOICES)
        self.ask = fields.ask(self._prompt(), "max_tokens", count, fields.get("stream", False))
        self._head = {"id": f"cmpl-{secrets.token_hex(12)}", "object": "text_completion"}
        self._head |= {"model": model}
        self._created = int(time.time())

    def whole(self, answer: Answer) -> Json:
        return self._event(answer.texts, "length" if answer.is_cut else "stop") | {
            "usage": {
                "prompt_tokens": answer.prompt_tokens,
                "completion_tokens": answer.tokens,
                "total_tokens": answer.prompt_tokens + answer.tokens,
            }
        }

    def piece(self, text: str) -> Json:
        return self._event([text], None)

    def last_piece(self, answer: Answer) -> Json:
        return self.whole(replace(answer, texts=["", *answer.texts[1:]]))

    def _event(self, texts: list[str], reason: str | None) -> Json:
        choices = [
            {"index": at, "text": text, "logprobs": None, "finish_reason": reason}
            for at, text in enumerate(texts)
        ]
        return {**self._head, "created": self._created, "choices": choices}


class Ollama(Dialect):
    stream_type = "application/x-ndjson"

    def __init__(self, fields: Fields, model: str) -> None:
        super().__init__(fields, model)
        options = Fields(fields.get("options", dict[str, Any]()))
        self.ask = options.ask(self._prompt(), "num_predict", 1, fields.get("stream", True))

    def whole(self, answer: Answer) -> Json:
        reading, writing = int(answer.reading_ms * 1e6), int(answer.writing_ms * 1e6)
        return self.piece(answer.texts[0]) | {
            "done": True,
            "done_reason": "load" if not self.ask.prompt else "length" if answer.is_cut else "stop",
            "total_duration": reading + writing,
            "prompt_eval_count": answer.prompt_tokens,
            "prompt_eval_duration": reading,
            "eval_count": answer.tokens,
            "eval_duration": writing,
        }

    def piece(self, text: str) -> Json:
        return {"model": self.model, "created_at": now(), "response": text, "done": False}

    def last_piece(self, answer: Answer) -> Json:
        return self.whole(answer) | {"response": ""}

    @staticmethod
    def error(refusal: Refusal) -> Json:
        return {"error": str(refusal)}

    def framed(self, event: Json) -> str:
        return f"{compact(event)}\n"


def now() -> str:
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def openai_models(model: str) -> Json:
    return {
        "object": "list",
        "data": [{"id": model, "object": "model", "created": 0, "owned_by": "rest-lsp"}],
    }


def ollama_tags(model: str) -> Json:
    entry = {"name": model, "model": model, "modified_at": now(), "size": 0, "digest": ""}
    return {"models": [entry | {"details": _DETAILS}]}


def ollama_show(model: str) -> Json:
    return {
        "template": "{{ .Prompt }}{{ .Suffix }}",  # Continue sends a suffix only if it is named.
        "parameters": "",
        "details": _DETAILS,
        "model_info": {"general.architecture": "llama", "general.basename": model},
        "capabilities": ["completion", "insert"],
    }


_DETAILS = {
    "format": "",
    "family": "llama",
    "families": [],
    "parameter_size": "",
    "quantization_level": "",
}

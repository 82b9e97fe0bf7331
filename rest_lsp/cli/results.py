"""The output of `complete` and `generate`."""

import json
import sys
from typing import Annotated

import typer

from rest_lsp.cli.terminal import printable
from rest_lsp.completion.request import Result

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def print_result(result: Result, as_json: bool) -> None:
    text = result.suggestions[0].text if result.suggestions else ""
    if as_json:
        counts = {key: getattr(result, key) for key in ("prompt_token_ids", "token_ids", "steps")}
        times = {key: round(getattr(result, key), 2) for key in ("prefill_ms", "decode_ms")}
        print(json.dumps({"text": text, **counts, **times}))
    elif not sys.stdout.isatty():
        sys.stdout.buffer.write(f"{text}\n".encode())
    elif text:
        print(printable(text))
    else:
        print("rest-lsp: the model has nothing to add here.", file=sys.stderr)

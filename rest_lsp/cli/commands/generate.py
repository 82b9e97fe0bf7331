"""`rest-lsp generate`"""

import contextlib
import sys
from typing import Annotated

import typer

from rest_lsp.cli.options import with_settings
from rest_lsp.cli.results import JsonFlag, print_result
from rest_lsp.cli.terminal import progress_bars
from rest_lsp.errors import UserError
from rest_lsp.settings import ENGINE_SETTINGS, Settings

MAX_INPUT_BYTES = 8 * 2**20


@with_settings(*ENGINE_SETTINGS, "draft", "tree_size", "max_tokens", "daemon")
def generate(
    settings: Settings,
    temperature: Annotated[float, typer.Option(help="0 is greedy.")] = 0.0,
    top_p: Annotated[float, typer.Option(help="Sample from this much probability.")] = 1.0,
    seed: Annotated[int | None, typer.Option(help="Makes sampling repeatable.")] = None,
    chat: Annotated[
        bool, typer.Option("--chat", help="Send the input through the chat template.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Continue standard input, with no healing, context or stop rules."""
    from rest_lsp.daemon.client import connected
    from rest_lsp.daemon.messages import Generate
    from rest_lsp.engine.sampling import Sampling

    Sampling(temperature, top_p, seed)  # refuses bad values before any input is read
    request = Generate(_read_input(), temperature, top_p, seed, chat)
    with progress_bars() as progress, connected(settings, progress) as client:
        result = client.ask(request)
    print_result(result, as_json)


def _read_input() -> str:
    from rest_lsp.text import decode_source

    if sys.stdin.isatty():
        print("Type the text to continue, then press Ctrl-D.", file=sys.stderr)
    data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise UserError(
            f"The input is over the limit of {MAX_INPUT_BYTES // 2**20} MiB. Shorten it."
        )
    if b"\0" not in data:
        with contextlib.suppress(UnicodeError):
            return data.decode("utf-8-sig")  # with its line ends, which `decode_source` changes
    if (text := decode_source(data)) is None:
        raise UserError("The input is not text. Pass source code or prose.")
    return text

"""The routes, their limits of size and time, and the metrics."""

import asyncio
import contextlib
import json
import logging
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import prometheus_client as prometheus
from aiohttp import web

from rest_lsp import __version__
from rest_lsp.http import dialects
from rest_lsp.http.access import Gate, Grant
from rest_lsp.http.asking import Answer, Fields, Refusal
from rest_lsp.http.dialects import Dialect, compact
from rest_lsp.http.guest import Guest
from rest_lsp.settings import Settings

LARGEST_BODY = 4 << 20
SENDING_S = 10  # for the headers, and again for the body
ANSWER_S = 300
_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_COMPLETIONS: dict[str, type[Dialect]] = {
    "/infill": dialects.LlamaInfill,
    "/completion": dialects.Llama,
    "/completions": dialects.Llama,
    "/v1/completions": dialects.OpenAi,
    "/api/generate": dialects.Ollama,
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Server:
    def __init__(self, settings: Settings, grants: Sequence[Grant], names: Sequence[str]) -> None:
        self._settings, self._gate = settings, Gate(grants, names)
        self._guests = {it: Guest(f"http {it.name}", settings, it.workspaces) for it in grants}
        self._first = self._guests[grants[0]].connection  # tells of the model
        self._active_at: dict[object, float] = {}  # by connection
        # Totals only: a label for each key would tell each user what the others do.
        self._metrics = own = prometheus.CollectorRegistry()
        self._requests = prometheus.Counter(
            "rest_lsp_requests", "Requests.", ["route", "status"], registry=own
        )
        self._tokens = prometheus.Counter("rest_lsp_tokens", "Tokens.", ["kind"], registry=own)
        self._seconds = prometheus.Histogram(
            "rest_lsp_answer_seconds", "From request to answer.", buckets=_BUCKETS, registry=own
        )
        waiting = prometheus.Gauge("rest_lsp_waiting", "Requests in hand.", registry=own)
        waiting.set_function(lambda: sum(it.waiting for it in self._guests.values()))

    async def run(self, host: str, port: int) -> None:
        app = web.Application(middlewares=[self._guard], client_max_size=LARGEST_BODY)
        app.add_routes([web.post(path, self._complete) for path in _COMPLETIONS])
        app.add_routes([web.get("/health", self._health), web.get("/metrics", self._report)])
        for route, path, describe in (
            (web.get, "/v1/models", dialects.openai_models),
            (web.get, "/api/tags", dialects.ollama_tags),
            (web.post, "/api/show", dialects.ollama_show),
            (web.get, "/api/version", lambda _: {"version": __version__}),
        ):
            app.add_routes([route(path, partial(self._describe, describe))])
        silent = logging.Logger("aiohttp", logging.CRITICAL)  # it would quote a malformed request
        runner = web.AppRunner(app, handler_cancellation=True, access_log=None, logger=silent)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
            address = f"[{host}]" if ":" in host else host
            print(
                f"Serving on http://{address}:{runner.addresses[0][1]}", file=sys.stderr, flush=True
            )
            await self._first.open()
            while True:
                await asyncio.sleep(1)
                self._drop_the_silent(runner.server.connections if runner.server else [])
        finally:
            for guest in self._guests.values():
                guest.connection.close()
            await runner.cleanup()

    def _drop_the_silent(self, connections: Sequence[web.RequestHandler]) -> None:
        """aiohttp would wait for headers for ever."""
        now = time.monotonic()
        self._active_at = {it: self._active_at.get(it, now) for it in connections}
        for connection in connections:
            if now - self._active_at[connection] > SENDING_S:
                connection.force_close()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._active_at[request.protocol] = time.monotonic() + ANSWER_S + SENDING_S
        try:
            self._gate.check_sender(request.headers)
            if request.path != "/health":  # for load balancers
                self._gate.grant_for(request.headers)
            response = await handler(request)
        except Exception as error:
            refusal = _as_refusal(error)
            dialect = dialects.Ollama if request.path.startswith("/api/") else Dialect
            response = web.json_response(
                dialect.error(refusal), status=refusal.status, dumps=compact
            )
        finally:
            self._active_at[request.protocol] = time.monotonic()
        route = request.path if request.match_info.route.resource else "other"
        self._requests.labels(route, response.status).inc()
        return response

    async def _complete(self, request: web.Request) -> web.StreamResponse:
        if (request.content_length or 0) > LARGEST_BODY:
            raise web.HTTPRequestEntityTooLarge(LARGEST_BODY, request.content_length or 0)
        try:
            body = json.loads(await asyncio.wait_for(request.read(), SENDING_S))
        except (ValueError, RecursionError):
            raise Refusal(400, "The body is not JSON.") from None
        except TimeoutError:
            raise Refusal(408, f"The body did not arrive within {SENDING_S} seconds.") from None
        dialect, answer = _COMPLETIONS[request.path](Fields(body), self._model), Answer()
        guest, began = self._guests[self._gate.grant_for(request.headers)], time.monotonic()
        stream = web.StreamResponse(headers={"Content-Type": dialect.stream_type})
        try:
            pieces = contextlib.aclosing(guest.answer(dialect.ask, answer))
            async with asyncio.timeout(ANSWER_S), pieces as texts:
                async for text in texts:
                    if dialect.ask.stream and text:
                        await stream.prepare(request)
                        await stream.write(dialect.framed(dialect.piece(text)).encode())
            last = dialect.last_piece(answer)
        except (Refusal, TimeoutError) as error:
            if not stream.prepared:
                raise
            last = dialect.error(_as_refusal(error))
        self._seconds.observe(time.monotonic() - began)
        self._tokens.labels("read").inc(answer.tokens_read)
        self._tokens.labels("written").inc(answer.tokens)
        if not dialect.ask.stream:
            return web.json_response(dialect.whole(answer), dumps=compact)
        await stream.prepare(request)
        await stream.write_eof((dialect.framed(last) + dialect.stream_end).encode())
        return stream

    async def _health(self, _: web.Request) -> web.Response:
        await self._first.open()
        if (state := self._first.status.state) != "ready":  # Its message may name a path.
            raise Refusal(503, "Loading model" if state == "loading" else "The model has failed.")
        return web.json_response({"status": "ok"}, dumps=compact)

    async def _describe(self, describe: Callable[[str], object], _: web.Request) -> web.Response:
        return web.json_response(describe(self._model), dumps=compact)

    async def _report(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": prometheus.CONTENT_TYPE_LATEST}
        return web.Response(body=prometheus.generate_latest(self._metrics), headers=headers)

    @property
    def _model(self) -> str:
        return self._first.status.model or self._settings.model


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case web.HTTPRequestEntityTooLarge():
            return Refusal(413, f"The body is over {LARGEST_BODY >> 20} MB. Send less.")
        case web.HTTPException():
            return Refusal(error.status, f"{error.reason}. This server only completes text.")
        case TimeoutError():
            return Refusal(503, f"There was no answer within {ANSWER_S} seconds.")
        case web.RequestPayloadError() | ConnectionError():
            return Refusal(400, "The body is broken.")
    logging.getLogger(__name__).error("A request failed with %s.", type(error).__name__)
    return Refusal(500, "The server failed on this request.")

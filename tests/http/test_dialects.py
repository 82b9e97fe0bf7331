"""Real clients, and requests shaped as the plugins send them, against a scripted model."""

import json

import ollama
import openai
import pytest

CODE, FILLED = "def bill(prices, tax):\n    total = sum(", "prices) + tax"
MARKED = f"<|fim_prefix|>{CODE}<|fim_suffix|>\n<|fim_middle|>"


def events(body):
    lines = body.decode().split("\n\n")
    return [json.loads(it.removeprefix("data: ")) for it in lines if it and "[DONE]" not in it]


def test_the_openai_client(served):
    client = openai.OpenAI(base_url=f"{served.url}/v1", api_key="undefined", max_retries=0)
    (model,) = (it.id for it in client.models.list())
    for fields in ({"prompt": CODE, "suffix": "\n"}, {"prompt": MARKED}, {"prompt": [MARKED]}):
        answer = client.completions.create(model=model, **fields)
        assert (answer.choices[0].text, answer.choices[0].finish_reason) == (FILLED, "stop")

    chunks = [
        *client.completions.create(model="any", prompt="Once upon", stop=". The", stream=True)
    ]
    assert "".join(it.choices[0].text for it in chunks) == " a time" and len(chunks) > 2
    assert [it.choices[0].finish_reason for it in chunks[-2:]] == [None, "stop"]

    cut = client.completions.create(model="any", prompt="Once upon", max_tokens=4)
    assert (cut.choices[0].text, cut.choices[0].finish_reason) == (" a t", "length")
    assert cut.usage.completion_tokens == 4 and cut.usage.prompt_tokens > 0

    with pytest.raises(openai.BadRequestError, match="'top_p' must be from 0 to 1"):
        client.completions.create(model="any", prompt="a", top_p=2)
    with pytest.raises(openai.BadRequestError, match="longer than the model's"):
        client.completions.create(model="any", prompt="a b " * 4000, stream=True)


def test_the_ollama_client(served):
    client = ollama.Client(served.url)
    (model,) = (it.model for it in client.list().models)
    assert ".Suffix" in client.show(model).template
    assert client.generate(model, CODE, suffix="\n").response == FILLED
    assert client.generate(model, MARKED, raw=True, options={"stop": [" +"]}).response == "prices)"
    assert client.generate(model).done_reason == "load"

    parts = [*client.generate(model, "Once upon", stream=True, options={"num_predict": 7})]
    assert "".join(it.response for it in parts) == " a time"
    assert (parts[-1].done, parts[-1].done_reason, parts[0].done) == (True, "length", False)
    assert parts[0].created_at
    with pytest.raises(ollama.ResponseError, match="'temperature' must be"):
        client.generate(model, "a", options={"temperature": -1})


def test_as_llama_vim_llama_vscode_and_tabby_ask(served, scripted):
    body = {"input_prefix": "def bill(prices, tax):\n", "prompt": "    total = sum("}
    body |= {"input_suffix": "\n", "input_extra": [{"filename": "a.py", "text": "tax = 1"}]}
    _, reply = served.call("/infill", body | {"response_fields": ["content", "timings/prompt_n"]})
    assert reply.startswith(f'{{"content":"{FILLED}","timings/prompt_n":'.encode())

    warming = {"input_prefix": "", "input_suffix": "", "n_predict": 0, "response_fields": [""]}
    assert served.call("/infill", warming) == (200, b"{}")

    listed = json.loads(served.call("/infill", body | {"n_cmpl": 3})[1])
    assert listed[0]["content"] == FILLED

    streamed = events(served.call("/completion", {"prompt": MARKED, "stream": True})[1])
    assert [(it["content"], it["stop"]) for it in streamed] == [(FILLED, False), ("", True)]
    assert not any("fim_" in text for text in scripted.seen)


def test_a_suggestion_stops_at_what_the_line_has_and_line_ends_do_not_matter(served, scripted):
    scripted.script = {"total = sum(": "prices)\n"}
    assert served.infill(CODE.replace("\n", "\r\n"), ")\r\n")["content"] == "prices"

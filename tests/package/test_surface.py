"""A program that followed the docs of release 0.1 keeps working."""

import json
import re
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
import typer

from rest_lsp.cli.main import main
from rest_lsp.settings import Settings
from tests.support.commands import rest_lsp
from tests.support.service import eventually, texts, write_project
from tests.support.surface import assert_kept, key_paths, released_json

CHECKOUT = Path(__file__).parents[2]
CUE, ANSWER = "total = price", " * count"


def usages(command, name):
    """Each way to call a command: alone, with so many arguments, and with each flag."""
    yield name
    arguments = [it for it in command.params if it.param_type_name == "argument"]
    options = [it for it in command.params if it.param_type_name == "option"]
    if not any(option.required for option in options):
        most = 3 if any(it.nargs < 0 for it in arguments) else len(arguments)
        for count in range(sum(it.required for it in arguments), most + 1):
            yield f"{name} with {count} arguments"
    for option in options:
        value = "" if option.is_flag else " VALUE..." if option.multiple else " VALUE"
        for flag in option.opts + option.secondary_opts:
            yield f"{name} {flag}{value}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from usages(inner, f"{name} {word}")


def test_commands_and_flags(monkeypatch):
    apps = []
    monkeypatch.setattr(typer.Typer, "__call__", lambda app, **_: apps.append(app))
    monkeypatch.setattr("logging.Logger.addHandler", lambda *_: None)
    for words in ([], ["bench"]):
        monkeypatch.setattr(sys, "argv", ["rest-lsp", *words])
        main()
    found = [usage for app in apps for usage in usages(typer.main.get_command(app), "rest-lsp")]
    assert_kept("commands", found)


def test_flags_of_bench_step_as_a_module():
    shown = subprocess.check_output([sys.executable, "-m", "rest_lsp.bench.step", "--help"])
    assert_kept("python -m rest_lsp.bench.step", re.findall(r"--[\w-]+", shown.decode()))


def test_settings():
    assert_kept("settings", asdict(Settings()))


def test_vscode_commands_and_settings():
    manifest = json.loads((CHECKOUT / "editors/vscode/package.json").read_text(encoding="utf-8"))
    assert_kept("VS Code commands", [it["command"] for it in manifest["contributes"]["commands"]])
    sections = manifest["contributes"]["configuration"]
    sections = sections if isinstance(sections, list) else [sections]
    assert_kept("VS Code settings", [name for it in sections for name in it["properties"]])


def test_json_of_commands(scripted, editors, tmp_path):
    scripted.script[CUE] = ANSWER
    project = write_project(tmp_path / "project", {"a.py": f"{CUE}\n"})

    def check(part, *arguments, **options):
        return released_json(part, rest_lsp(*arguments, "--json", **options).stdout)

    editors([project]).wait_until_ready()
    assert check("complete --json", "complete", project / "a.py:1")["text"] == ANSWER
    assert check("generate --json", "generate", stdin=CUE)["text"] == ANSWER
    assert check("status --json", "status")["requests"] == 1
    rest_lsp("corpus", "build", project, "--jobs", 1)
    assert check("corpus list --json", "corpus", "list")[0]["state"] == "ready"


@pytest.fixture
def editor(scripted, editors, tmp_path):
    scripted.script[CUE] = ANSWER
    project = write_project(tmp_path / "project", {"a.py": "x = 1\n"})
    editor = editors([project], {"completion_menu": True})
    editor.wait_until_ready()
    return editor


def test_lsp_requests_and_their_answers(editor, scripted, tmp_path):
    assert_kept("LSP capabilities", key_paths(editor.capabilities))
    commands = editor.capabilities["executeCommandProvider"]["commands"]
    assert_kept("LSP commands", commands)
    uri = editor.open(tmp_path / "project/b.py", CUE)
    answer = editor.result(editor.ask(uri, len(CUE)))
    assert_kept("textDocument/inlineCompletion", key_paths(answer))
    menu = editor.request("textDocument/completion", editor.place(uri, len(CUE)))
    assert_kept("textDocument/completion", key_paths(menu))
    assert_kept("rest-lsp/statistics", key_paths(editor.statistics()))
    assert_kept("rest-lsp/status", key_paths(editor.notifications("rest-lsp/status")))
    for command in ("rest-lsp.accepted", "rest-lsp.reindex"):
        editor.request("workspace/executeCommand", {"command": command})
    assert editor.wait_until_ready()["accepted"] == 1

    uri = editor.open(tmp_path / "project/c.py", f"y = 2\n{CUE}")
    scripted.hold()
    number = editor.ask(uri, 3, invoked=True)
    editor.notify("$/cancelRequest", {"id": number})
    assert editor.reply(number)["error"]["code"] == -32800
    scripted.release()


def test_lsp_notifications_have_their_effects(editor, scripted, tmp_path):
    """A server ignores a notification that it does not know, so only an effect shows one."""

    def suggestions(uri):
        return texts(editor.complete(uri, len(editor.texts[uri])))

    def close(method, params, uri):
        editor.notify(method, params)
        assert suggestions(uri) == []

    uri = editor.open(tmp_path / "project/b.py", "total")
    editor.insert(uri, 5, CUE[5:])
    assert suggestions(uri) == [ANSWER]
    close("textDocument/didClose", {"textDocument": {"uri": uri}}, uri)

    uri = editor.open(tmp_path / "project/long.py", "".join(f"v{n} = {n}\n" for n in range(900)))
    warmed = editor.wait_until_ready()["idle_tokens_read"]
    editor.jump(uri, 2000)
    eventually(lambda: editor.statistics()["idle_tokens_read"] > warmed)

    notebook = {"uri": (tmp_path / "project/n.ipynb").as_uri(), "version": 0}
    cell = {"uri": f"vscode-notebook-cell:{tmp_path}/project/n.ipynb#1", "version": 0}
    cells = {"notebookType": "jupyter-notebook", "cells": [{"kind": 2, "document": cell["uri"]}]}
    opened = [cell | {"languageId": "python", "text": ""}]
    params = {"notebookDocument": notebook | cells, "cellTextDocuments": opened}
    editor.notify("notebookDocument/didOpen", params)
    change = {"cells": {"textContent": [{"document": cell, "changes": [{"text": CUE}]}]}}
    editor.notify("notebookDocument/didChange", {"notebookDocument": notebook, "change": change})
    editor.texts[cell["uri"]] = CUE
    assert suggestions(cell["uri"]) == [ANSWER]
    params = {"notebookDocument": {"uri": notebook["uri"]}, "cellTextDocuments": []}
    close("notebookDocument/didClose", params, cell["uri"])

    added = {"uri": write_project(tmp_path / "second", {"c.py": "z = 3\n"}).as_uri(), "name": "2"}
    event = {"added": [added], "removed": []}
    editor.notify("workspace/didChangeWorkspaceFolders", {"event": event})
    eventually(lambda: len(editor.statistics()["workspaces"]) == 2)
    editor.wait_for(lambda: editor.notifications("$/progress"))

    editor.configure({"max_tokens": "many"})
    editor.wait_for(lambda: "max_tokens" in str(editor.notifications("window/showMessage")))

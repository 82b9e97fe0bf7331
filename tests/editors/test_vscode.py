"""The packaged extension in code-server, against the real server and model."""

import json
import re

import psutil
import pytest

from rest_lsp.settings import ENGINE_SETTINGS, FIELDS
from tests.editors.samples import (
    CALL_HEAD,
    CALL_IMPORTED,
    CALL_REST,
    GREETING_HEAD,
    GREETING_REST,
    GREETINGS,
    GUARD_DEDENTED,
    GUARD_HEAD,
    GUARDS,
    LIBRARY,
    LOADER_BODY,
    LOADER_HEAD,
    LOADERS,
    with_parameter,
)
from tests.editors.service import MODEL, REPOSITORY, servers_under, wait_for, write_program
from tests.editors.vscode import start_vscode

WORKSPACE_SETTINGS = {
    "rest-lsp.path": "/the/workspace/chose/this",
    "rest-lsp.model": "the-workspace/chose-this",
    "rest-lsp.max_tokens": 100,
}


@pytest.fixture(scope="module")
def window(vscode_programs, shared_service, tmp_path_factory):
    """One window for all tests, on a workspace that tries to choose program and model."""
    folder = tmp_path_factory.mktemp("vscode")
    settings = folder / "project" / ".vscode" / "settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps(WORKSPACE_SETTINGS))
    (folder / "project" / "money.py").write_text(LIBRARY)
    with start_vscode(*vscode_programs, folder, shared_service.environment) as editor:
        yield editor


@pytest.fixture
def vscode(window, service):
    wait_for(lambda: "ready" in window.status())
    yield window
    window.configure()
    window.run("View: Revert and Close Editor")


def start_greeting(vscode, name):
    path = vscode.open(name, GREETINGS + GREETING_HEAD[:-1])
    vscode.type_for_suggestion(GREETING_HEAD[-1])
    wait_for(vscode.ghost, GREETING_REST)
    return path


def test_tab_accepts_after_non_ascii_text(vscode, service):
    accepted = service.statistics()["accepted"]
    path = start_greeting(vscode, "accept.py")
    assert vscode.line() == GREETING_HEAD
    vscode.press("Tab")
    wait_for(lambda: service.statistics()["accepted"], accepted + 1)
    vscode.press("Control+s")
    wait_for(path.read_bytes, (GREETINGS + GREETING_HEAD + GREETING_REST).encode())
    assert MODEL in vscode.status()
    wait_for(lambda: "Latency: " in vscode.status())


def test_a_crlf_file_takes_a_word_a_line_and_the_rest(vscode, service):
    path = vscode.open("crlf.py", f"{LOADERS}{LOADER_HEAD}\n    ".replace("\n", "\r\n"))
    vscode.type_for_suggestion("w")
    wait_for(vscode.ghost, LOADER_BODY.removeprefix("\n    w"))
    for key, taken in [
        ("Control+ArrowRight", "\n    with"),
        ("Control+Alt+ArrowRight", "\n    with open(path) as file:\n"),
        ("Control+ArrowRight", "\n    with open(path) as file:\n        "),
        ("Control+ArrowRight", "\n    with open(path) as file:\n        return"),
    ]:
        vscode.press(key)
        wait_for(vscode.text, LOADERS + LOADER_HEAD + taken)
        wait_for(vscode.ghost, LOADER_BODY.removeprefix(taken))
    vscode.press("Tab")
    wait_for(vscode.text, LOADERS + LOADER_HEAD + LOADER_BODY)
    vscode.press("Control+s")
    wait_for(path.read_bytes, (LOADERS + LOADER_HEAD + LOADER_BODY).replace("\n", "\r\n").encode())
    wait_for(service.sent_commands, ["rest-lsp.accepted"] * 4)  # indentation is not counted


def test_without_a_suggestion_tab_does_what_it_did_before(vscode, service):
    start_greeting(vscode, "dismiss.py")
    vscode.type_past_menu("n")
    wait_for(vscode.ghost, GREETING_REST[1:])
    vscode.press("Escape")
    wait_for(vscode.ghost, "")
    vscode.press("Tab")
    wait_for(lambda: vscode.line() != GREETING_HEAD + "n")
    assert vscode.line().rstrip(" ") == GREETING_HEAD + "n"
    assert service.sent_commands() == []


def test_one_tab_accepts_the_rest_after_a_line(vscode):
    vscode.open("lines.py", f"{LOADERS}{LOADER_HEAD}\n    ")
    vscode.type_for_suggestion("w")
    wait_for(vscode.ghost, LOADER_BODY.removeprefix("\n    w"))
    vscode.press("Control+Alt+ArrowRight")
    wait_for(vscode.ghost, LOADER_BODY.split("\n")[-1])
    vscode.press("Tab")
    wait_for(vscode.text, LOADERS + LOADER_HEAD + LOADER_BODY)


def test_with_the_menu_open_tab_takes_its_item_and_then_the_rest(vscode, service):
    start_greeting(vscode, "menu.py")
    vscode.type("n")
    wait_for(vscode.menu.count)
    wait_for(lambda: "selectedCompletionInfo" in str(service.sent("textDocument/inlineCompletion")))
    wait_for(vscode.ghost, GREETING_REST[1:])
    vscode.press("Tab")
    wait_for(vscode.line, GREETING_HEAD + "nel_name")
    wait_for(vscode.ghost, GREETING_REST.removeprefix("nel_name"))
    vscode.press("Tab")
    wait_for(vscode.line, GREETING_HEAD + GREETING_REST)


def start_dedent(vscode):
    """Always in one file: a copy in the project would be context, and change the suggestion."""
    vscode.open("guards.py", GUARDS + GUARD_HEAD[:-1])
    vscode.type_for_suggestion(" ")
    wait_for(vscode.ghost_column, 0)


@pytest.mark.parametrize(
    ("key", "taken"),
    [
        ("Tab", "except OSError:"),
        ("Control+ArrowRight", "except"),
        ("Control+Alt+ArrowRight", "except OSError:"),
    ],
)
def test_a_dedent_is_drawn_and_inserted_at_its_own_depth(vscode, key, taken):
    start_dedent(vscode)
    vscode.press(key)
    wait_for(lambda: vscode.text().startswith(GUARDS + GUARD_HEAD.rstrip(" ") + taken))
    if key == "Control+ArrowRight":
        wait_for(lambda: vscode.ghost().startswith(" OSError:"))
        vscode.press("Tab")
        wait_for(lambda: vscode.text().startswith(GUARDS + GUARD_DEDENTED))


def test_a_dedent_that_is_not_accepted_leaves_the_indentation(vscode):
    start_dedent(vscode)
    vscode.press("Escape")
    wait_for(vscode.cursor_column, 4)
    vscode.press("Alt+\\")
    wait_for(vscode.ghost_column, 0)
    vscode.type_past_menu("e")
    vscode.type("0")
    wait_for(vscode.cursor_column, 6)
    assert vscode.line() == "    e0"


def start_rename(vscode, name, text, drawn=("items", "rows", "Tab")):
    vscode.open(name, text)
    vscode.rename_parameter("rows")
    wait_for(vscode.edit, list(drawn))


def test_tab_alone_finishes_a_rename_and_each_undo_takes_back_one_use(vscode, service):
    start_rename(vscode, "rename.py", with_parameter("items"))
    for uses in (1, 2):
        wait_for(lambda uses=uses: len(service.sent("textDocument/didShowInlineEdit")) >= uses)
        wait_for(vscode.edit, ["items", "rows", "Tab"])
        vscode.press("Tab")
        wait_for(vscode.text, with_parameter("rows", uses))
    wait_for(service.sent_commands, ["rest-lsp.editAccepted"] * 2)
    wait_for(vscode.cursor_column, len("    return sum(rows"))
    assert vscode.edit() == []
    for uses in (1, 0):
        vscode.press("Control+z")
        wait_for(vscode.text, with_parameter("rows", uses))


def test_escape_dismisses_an_edit_that_is_out_of_sight(vscode, service):
    text = "def total(items):\n" + "    # more\n" * 90 + "    return sum(items)"
    start_rename(vscode, "far.py", text, ["Tab: line 92, items → rows"])
    vscode.press("Escape")
    wait_for(service.sent_commands, ["rest-lsp.editDismissed"])
    wait_for(vscode.edit, [])
    vscode.press("Tab")
    wait_for(lambda: re.match(r"def total\(rows +\):", vscode.text()))


def test_an_edit_for_an_older_version_is_not_applied(vscode):
    start_rename(vscode, "older.py", with_parameter("items"))
    (server,) = servers_under(vscode.pid)
    server.suspend()  # so that no newer edit can come
    try:
        vscode.type(",\t")
        wait_for(lambda: re.match(r"def total\(rows, +\):", vscode.text()))
        assert vscode.text().count("items") == with_parameter("rows").count("items")
    finally:
        server.resume()


def test_an_accepted_call_gets_its_import_and_typing_goes_on(vscode, service):
    wait_for(lambda: service.has_indexed(vscode.project))
    vscode.open("invoice.py", CALL_HEAD[:-1])
    vscode.type_for_suggestion(CALL_HEAD[-1], opens_menu=False)
    wait_for(vscode.ghost, CALL_REST)
    vscode.press("Tab")
    wait_for(vscode.text, CALL_IMPORTED)
    vscode.type("!")
    wait_for(vscode.text, CALL_IMPORTED + "!")


def test_a_typed_call_is_offered_its_import_and_the_cursor_stays(vscode, service):
    wait_for(lambda: service.has_indexed(vscode.project))
    vscode.open("receipt.py", CALL_HEAD)
    vscode.type(CALL_REST)
    wait_for(vscode.line, CALL_IMPORTED.split("\n")[-1])
    wait_for(lambda: "from money import format_currency" in "".join(vscode.edit()))
    vscode.press("Tab")
    wait_for(vscode.text, CALL_IMPORTED)
    vscode.type("!")
    wait_for(vscode.text, CALL_IMPORTED + "!")


def test_alternatives(vscode):
    vscode.open("imports.py", "import json\nimport os\nimport ")
    first = vscode.ask()  # too unsure to show unasked
    vscode.press("Alt+]")
    wait_for(lambda: vscode.ghost() not in ("", first))
    vscode.press("Alt+[")
    wait_for(vscode.ghost, first)


def test_an_untitled_file_keeps_one_closing_bracket(vscode):
    vscode.run("File: New Untitled Text File")
    vscode.page.locator('.monaco-editor.focused[data-uri^="untitled:"]').wait_for()
    vscode.page.keyboard.insert_text(GREETINGS + GREETING_HEAD[:-1])  # which closes the bracket
    vscode.type_for_suggestion(GREETING_HEAD[-1])
    vscode.press("Tab")
    wait_for(vscode.line, GREETING_HEAD + GREETING_REST)


def test_a_notebook_cell_continues_the_cell_before(vscode):
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [blank | {"source": text} for text in (GREETINGS, GREETING_HEAD[:-1])]
    metadata = {"language_info": {"name": "python"}}
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    vscode.open("cells.ipynb", json.dumps(notebook))
    vscode.page.locator(".notebook-editor .view-line", has_text='6",').click()
    vscode.press("End")
    vscode.type_for_suggestion(GREETING_HEAD[-1])
    wait_for(vscode.ghost, GREETING_REST)
    vscode.press("Tab")
    wait_for(vscode.text, GREETING_HEAD + GREETING_REST)


@pytest.mark.parametrize("scope", ["", " for This Language"])
def test_disabled_means_no_model_call(vscode, service, scope):
    vscode.open(f"disabled{len(scope)}.py", GREETINGS + GREETING_HEAD[:-1])
    vscode.run(f"rest-lsp: Toggle Suggestions{scope}")
    wait_for(lambda: "rest-lsp: off" in vscode.status())
    wait_for(lambda: service.sent("workspace/didChangeConfiguration"))
    requests = service.statistics()["requests"]
    vscode.type_past_menu(GREETING_HEAD[-1])
    vscode.press("Alt+\\")
    wait_for(lambda: service.sent("textDocument/didChange"))
    assert service.statistics()["requests"] == requests
    vscode.run(f"rest-lsp: Toggle Suggestions{scope}")
    wait_for(lambda: "ready" in vscode.status())
    vscode.type("n")
    wait_for(vscode.ghost, GREETING_REST[1:])


def test_the_status_is_true_for_each_document_and_says_why(vscode, service):
    def check(name, state, reason):
        vscode.open(name, "")
        wait_for(lambda: re.match(f"rest-lsp: {state}.*{reason}", vscode.status()))

    check("page.jsx", "ready", MODEL)
    vscode.run("rest-lsp: Toggle Suggestions for This Language")
    wait_for(lambda: re.match("rest-lsp: off.*javascriptreact", vscode.status()))
    check("page.js", "ready", MODEL)
    check(".env", "off", "secret")
    vscode.run("View: Close All Editors")


def test_a_cursor_jump_is_reported(vscode, service):
    path = vscode.open("jump.py", LOADERS)
    vscode.press("ArrowUp")
    position = {"line": LOADERS.count("\n") - 1, "character": 0}
    jump = {"textDocument": {"uri": path.as_uri()}, "position": position}
    wait_for(lambda: jump in service.sent("rest-lsp/cursor"))


def test_a_workspace_tunes_once_trusted_and_never_chooses_program_or_model(vscode, service):
    def settings_after_restart():
        service.forget_messages()
        vscode.run("rest-lsp: Restart Server")
        (initialize,) = wait_for(lambda: service.sent("initialize"))
        wait_for(lambda: service.sent("initialized"))
        return initialize["initializationOptions"].keys() - {"enabled", "disabled_languages"}

    assert settings_after_restart() == set()
    vscode.run("Workspaces: Manage Workspace Trust")
    vscode.page.get_by_role("button", name=re.compile(r"^Trust\b(?!.*Parent)")).first.click()
    wait_for(lambda: "max_tokens" in str(service.sent("workspace/didChangeConfiguration")))
    vscode.press("Escape")
    assert settings_after_restart() == {"max_tokens"}
    wait_for(lambda: "ready" in vscode.status())
    start_greeting(vscode, "restarted.py")
    assert len(servers_under(vscode.pid)) == 1


def test_a_wrong_setting_gives_one_message_that_goes_once_it_is_mended(vscode, tmp_path):
    wrong = write_program(tmp_path / "wrong", "echo 'Usage: wrong'; exit 2")
    for settings, message in [
        ({"path": "no-such-rest"}, "'no-such-rest' was not found. Run 'pipx install"),
        ({"path": wrong}, f"'{wrong}' ended without answering"),
        ({"model": str(tmp_path / "half-typed")}, "half-typed"),
    ]:
        vscode.configure(**settings)
        vscode.notifications.filter(has_text=message).wait_for()
        wait_for(vscode.notifications.count, 1)
        assert re.match(f"rest-lsp: error.*{message}", vscode.status())
        assert message in vscode.log()
    vscode.configure()
    wait_for(lambda: "ready" in vscode.status())
    wait_for(vscode.notifications.count, 0)


def test_open_setting_shows_the_path_in_a_remote_window(vscode):
    vscode.configure(path="no-such-rest-lsp")
    vscode.notifications.get_by_text("Open Setting").click()
    found = vscode.page.locator(".settings-editor .setting-item-contents")
    wait_for(lambda: [row.get_attribute("data-key") for row in found.all()], ["rest-lsp.path"])
    vscode.configure()
    vscode.page.get_by_label(re.compile("^Close Modal Editor")).click()


def test_restart_ends_a_program_that_never_answers(vscode, tmp_path):
    def started():
        return [int(pid) for pid in pids.read_text().split()]

    pids = tmp_path / "pids"
    pids.touch()
    vscode.configure(path=write_program(tmp_path / "mute", f'echo $$ >> "{pids}"; exec sleep 600'))
    wait_for(started)
    vscode.run("rest-lsp: Restart Server")
    wait_for(lambda: len(started()), 2)
    vscode.configure()
    wait_for(lambda: "ready" in vscode.status())
    wait_for(lambda: not any(map(psutil.pid_exists, started())))


def test_a_crashed_server_comes_back(vscode, service):
    start_greeting(vscode, "crash.py")
    vscode.press("Escape")
    wait_for(vscode.ghost, "")
    (server,) = servers_under(vscode.pid)
    server.kill()
    wait_for(lambda: service.sent("initialized"))
    wait_for(lambda: "ready" in vscode.status())
    vscode.type("n")
    wait_for(vscode.ghost, GREETING_REST[1:])


def test_the_status_bar_menu_reindexes_and_shows_statistics_and_the_log(vscode, service):
    def choose(label):
        vscode.status_item.click()
        vscode.page.locator(".quick-input-list .monaco-list-row", has_text=label).click()

    choose("Re-index")
    wait_for(service.sent_commands, ["rest-lsp.reindex"])
    choose("Show the log")
    vscode.page.locator('.output-view [data-uri*="rest-lsp"]').wait_for()
    for fact in (str(service.program), MODEL, "Loaded", service.statistics()["log"]):
        assert fact in vscode.log()
    assert "retry_count" not in vscode.log()
    vscode.press("Control+j")
    choose("Show statistics")
    wait_for(lambda: f'"pid": {service.statistics()["pid"]}' in vscode.text())


def test_explain_shows_the_last_request_each_time(vscode):
    for name, reason in [("explained.py", GREETING_REST), ("explained.pem", "secret")]:
        vscode.open(name, GREETINGS + GREETING_HEAD)
        if reason == GREETING_REST:
            vscode.ask()
        else:
            vscode.type(" ")
        vscode.run("rest-lsp: Explain the Last Suggestion")
        vscode.page.locator('.monaco-editor.focused[data-uri$="explanation.txt"]').wait_for()
        wait_for(lambda reason=reason: reason in vscode.text())


def test_the_manifest_agrees_with_the_servers_settings():
    manifest = json.loads((REPOSITORY / "editors" / "vscode" / "package.json").read_text())
    declared = manifest["contributes"]["configuration"]["properties"]
    for name in ("path", *ENGINE_SETTINGS):
        assert declared[f"rest-lsp.{name}"]["scope"] == "machine"
    del declared["rest-lsp.path"]
    for key, schema in declared.items():
        field = FIELDS[key.removeprefix("rest-lsp.")]
        assert schema["default"] == json.loads(json.dumps(field.default)), key
        assert schema.get("maximum") == field.metadata.get("most"), key
        assert tuple(schema.get("enum", ())) == field.metadata.get("choices", ()), key

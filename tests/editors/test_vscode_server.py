"""How the packaged extension configures and runs the real server, and reports on it."""

import json
import re

import psutil
import pytest

from rest_lsp.settings import ENGINE_SETTINGS, FIELDS
from tests.editors.samples import (
    GREETING_HEAD,
    GREETING_REST,
    GREETINGS,
    LOADERS,
)
from tests.editors.service import MODEL, REPOSITORY, servers_under, wait_for, write_program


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
    vscode.start_greeting("restarted.py")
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
        assert vscode.notifications.locator(".codicon-error").count() == 1
        buttons = vscode.notifications.locator(".monaco-button").all_inner_texts()
        assert buttons == ["Open Setting", "Show Log"]
        assert re.match(f"rest-lsp: error.*{message}", vscode.status())
        assert message in vscode.log()
        vscode.run("Notifications: Clear All Notifications")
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
    vscode.start_greeting("crash.py")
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


def test_explain_shows_the_last_request_each_time(vscode, service):
    def ask_in_vain():
        vscode.press("Alt+\\")
        return ".pem" in str(service.sent("textDocument/inlineCompletion"))

    for name, reason in [("explained.py", GREETING_REST), ("explained.pem", "secret or excluded")]:
        vscode.open(name, GREETINGS + GREETING_HEAD)
        if reason == GREETING_REST:
            vscode.ask()
        else:
            wait_for(ask_in_vain)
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

"""What an editor is told: each document's status, and the log."""

import pytest

from rest_lsp.languages import covers
from tests.support.service import eventually, texts, write_project

CUE, ANSWER = "total_price = ", "sum(prices) + tax"


@pytest.fixture(autouse=True)
def model(scripted):
    scripted.script[CUE] = ANSWER
    return scripted


def wait_for_status(editor, uri, state, reason=None):
    def latest():
        statuses = editor.notifications("rest-lsp/documentStatus")
        return next((it for it in reversed(statuses) if it["uri"] == uri), None)

    def holds():
        status = latest()
        if not status or status["state"] != state:
            return False
        return reason in (status["message"] or "") if reason else status["message"] is None

    editor.wait_for(holds)
    return latest()


@pytest.mark.parametrize(
    ("name", "language_id", "expected"),
    [
        ("typescriptreact", "typescript", False),
        ("typescript", "typescriptreact", True),
        ("tsx", "typescriptreact", True),
        ("scss", "less", False),
        ("sh", "shellscript", True),
        ("zsh", "sh", False),
        ("yaml", "yaml.ansible", True),
        ("gitcommit", "gitcommit", True),
    ],
)
def test_a_language_covers_its_dialects_and_a_dialect_only_itself(name, language_id, expected):
    assert covers(name, language_id) is expected


def test_a_disabled_language_is_named_with_where_it_was_set(editors, tmp_path, home):
    (home / "settings.toml").write_text('disabled_languages = ["tsx"]')
    editor = editors([tmp_path])
    page = editor.open(tmp_path / "page.tsx", CUE, "typescriptreact")
    module = editor.open(tmp_path / "module.ts", CUE, "typescript")

    status = wait_for_status(editor, page, "off", str(home / "settings.toml"))
    assert status["disabled_by"] == ["tsx"]
    assert editor.notifications("rest-lsp/status")[-1]["disabled_languages"] == ["tsx"]
    assert editor.complete(page, len(CUE)) == []
    assert texts(editor.complete(module, len(CUE))) == [ANSWER]

    editor.configure({"disabled_languages": ["typescript"]})
    wait_for_status(editor, module, "off", "the editor's settings")
    editor.configure({"disabled_languages": []})
    wait_for_status(editor, page, "on")


def test_the_status_follows_the_settings_file_while_nobody_types(editors, tmp_path, home):
    def status():
        return editor.notifications("rest-lsp/status")[-1]

    editor = editors([tmp_path])
    editor.wait_until_ready()
    (home / "settings.toml").write_text("enabled = false")
    editor.wait_for(lambda: status()["state"] == "off")
    assert str(home / "settings.toml") in status()["message"]


def test_a_secret_file_says_so_before_any_request(editors, tmp_path):
    editor = editors([tmp_path])
    wait_for_status(editor, editor.open(tmp_path / ".env", "A=1", "sh"), "off", "secret")


def test_an_empty_answer_is_explained_until_the_next_suggestion(editors, tmp_path):
    editor = editors([tmp_path])
    uri = editor.open(tmp_path / "a.py", "x = ")
    assert editor.complete(uri, 4) == []
    wait_for_status(editor, uri, "on", "No suggestion here")
    assert editor.complete(uri, editor.replace(uri, 0, 4, CUE))
    wait_for_status(editor, uri, "on")


def test_without_folders_each_file_brings_its_project(editors, tmp_path):
    def roots():
        return {workspace["root"] for workspace in editor.statistics()["workspaces"]}

    first = write_project(tmp_path / "first", {"deep/package.json": "{}"})
    second = write_project(tmp_path / "second", {})
    editor = editors()
    for path in (first / "deep" / "a.py", second / "b.py", tmp_path / "lone.py"):
        assert texts(editor.complete(editor.open(path, CUE), len(CUE))) == [ANSWER]
    eventually(lambda: roots() == {str(first), str(second)})


def test_the_log_has_the_model_the_error_and_the_daemons_entries_once(editors, tmp_path, model):
    from rest_lsp.daemon.address import Address
    from rest_lsp.settings import load_settings

    def log():
        return "\n".join(it["message"] for it in editor.notifications("window/logMessage"))

    daemon_log = Address.of(load_settings()).log
    daemon_log.write_text("an earlier entry\n")
    editor = editors([tmp_path])
    name = editor.wait_until_ready()["model"]
    uri = editor.open(tmp_path / "a.py", CUE)
    editor.wait_until_ready()
    with daemon_log.open("a") as file:
        file.write("the cause\n")
    model.failure = ValueError(CUE)
    editor.complete(uri, len(CUE))
    editor.wait_for(lambda: "Internal error (ValueError)" in log())

    assert name in log()
    assert str(daemon_log) in log()
    assert (log().count("an earlier entry"), log().count("the cause")) == (1, 1)
    assert CUE.strip() not in log()

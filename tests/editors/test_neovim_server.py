"""How Neovim runs the real server, switches it off, and reports on it."""

import json

import pytest

from tests.editors.samples import (
    GREETING_HEAD,
    GREETING_REST,
    GREETINGS,
    LOADERS,
)
from tests.editors.service import MODEL, servers_under, wait_for, write_program


@pytest.mark.parametrize("scope", ["", " python"])
def test_disabled_means_no_model_call(suggesting, service, scope):
    nvim = suggesting
    nvim.type(f"<Esc>dd:RestLsp toggle{scope}<CR>")
    wait_for(nvim.status, "REST off")
    requests = service.statistics()["requests"]
    nvim.type(f"o{GREETING_HEAD}<M-\\>")
    wait_for(lambda: "rest-lsp: off | " in nvim.messages())
    assert nvim.ghost() == ""
    assert service.statistics()["requests"] == requests
    nvim.api.command(f"RestLsp toggle{scope}")
    wait_for(nvim.ghost, GREETING_REST)


def test_the_status_is_true_for_each_buffer_and_says_why(nvim, service):
    def check(name, state, reason):
        nvim.open("", name)
        wait_for(nvim.status, f"REST {state}")
        wait_for(lambda: reason in nvim.details())

    with service.settings_file('disabled_languages = ["typescriptreact", "lua"]') as settings:
        nvim.setup()
        check("page.tsx", "off", "settings.toml")
        check("page.ts", "ready", MODEL)
        check(".env", "off", "secret")
        check("other.tsx", "off", "typescriptreact")
        nvim.api.command("RestLsp toggle typescriptreact")
        wait_for(nvim.status, "REST ready")
        check("still.lua", "off", "lua")
        settings.write_text("enabled = false")
        check("main.py", "off", "settings.toml")
        nvim.api.command("RestLsp toggle")
        wait_for(nvim.status, "REST ready")


def test_a_slow_load_shows_a_sign_of_life(nvim, service, tmp_path):
    gate = tmp_path / "gate"
    script = f'until [ -e "{gate}" ]; do sleep 0.1; done; exec "{service.program}" "$@"'
    nvim.setup(path=write_program(tmp_path / "slow", script))
    nvim.open(GREETINGS)
    nvim.type("o" + GREETING_HEAD)
    wait_for(lambda: "rest-lsp is loading" in nvim.screen())
    gate.touch()
    wait_for(nvim.ghost, GREETING_REST)
    wait_for(nvim.messages, "rest-lsp: loading the model\nrest-lsp: ready")
    assert "loading" not in nvim.screen()


def test_disabled_from_the_start_runs_no_server(nvim):
    nvim.open(GREETINGS)
    nvim.setup(settings={"enabled": False})
    assert nvim.lua("return #vim.lsp.get_clients({ _uninitialized = true })") == 0
    nvim.api.command("RestLsp enable")
    nvim.start_greeting()


def test_one_server_finds_the_project_of_each_file(nvim, service):
    def roots():
        return {workspace["root"] for workspace in service.statistics().get("workspaces", ())}

    inside, outside = nvim.project / "package", nvim.project.parent / "unversioned"
    nvim.setup()
    for folder in (inside, outside):
        folder.mkdir()
        (folder / "pyproject.toml").touch()
        nvim.open("", folder / "main.py")
    wait_for(lambda: roots() >= {str(nvim.project), str(outside)})
    assert str(inside) not in roots()
    assert len(servers_under(nvim.process.pid)) == 1


def test_a_cursor_jump_is_reported(nvim, service):
    nvim.setup()
    path = nvim.open(LOADERS)
    nvim.type("5G^")
    jump = {"textDocument": {"uri": path.as_uri()}, "position": {"line": 4, "character": 4}}
    wait_for(lambda: jump in service.sent("rest-lsp/cursor"))


def test_the_servers_errors_are_shown_with_its_name_once(nvim):
    nvim.setup(settings={"tree_size": 1000})
    nvim.open("")
    wait_for(nvim.status, "REST error")
    wait_for(lambda: "\nrest-lsp: tree_size cannot be 1000" in "\n" + nvim.messages())
    nvim.api.command("RestLsp log")
    assert "tree_size cannot be 1000" in nvim.text()


def test_a_wrong_program_is_named_and_its_output_is_in_the_log(nvim, tmp_path):
    program = write_program(tmp_path / "wrong", "echo 'No module named serve' >&2; exit 1")
    nvim.setup(path=program)
    nvim.open("")
    wait_for(nvim.status, "REST error")
    assert program in nvim.details()
    nvim.api.command("RestLsp log")
    assert nvim.text().count(f"Starting {program}") == 1
    assert "No module named serve" in nvim.text()


def test_a_missing_server_says_once_how_to_install_it(nvim):
    nvim.setup(path="no-such-rest-lsp")
    nvim.open("", "first.py")
    nvim.open("", "second.py")
    wait_for(lambda: "pipx install" in nvim.messages())
    nvim.type("i<Tab>x")
    wait_for(nvim.line, "    x")
    assert nvim.status() == "REST error"
    assert nvim.messages().count("`no-such-rest-lsp` was not found") == 1


def test_a_crashed_server_comes_back_but_not_forever(suggesting):
    nvim, killed = suggesting, []

    def kill_server():
        (server,) = wait_for(lambda: set(servers_under(nvim.process.pid)) - set(killed))
        server.kill()
        killed.append(server)

    kill_server()
    nvim.type("Z<BS>n")
    wait_for(lambda: set(servers_under(nvim.process.pid)) - set(killed))
    wait_for(nvim.ghost, GREETING_REST[1:])
    for _ in range(3):
        kill_server()
    wait_for(nvim.status, "REST error")
    wait_for(lambda: "keeps crashing" in nvim.messages())
    assert nvim.ghost() == ""
    nvim.api.command("RestLsp restart")
    wait_for(nvim.ghost, GREETING_REST[1:])


def test_commands_and_health(suggesting, service):
    nvim = suggesting
    nvim.type("<Esc>")
    wait_for(nvim.status, "REST ready")
    assert MODEL in nvim.api.command_output("RestLsp")

    nvim.api.command("RestLsp explain")
    wait_for(lambda: nvim.text().startswith("Suggestion"))
    assert GREETING_REST in nvim.text().split("\n")[1]

    nvim.api.command("RestLsp reindex")
    wait_for(lambda: "re-indexing" in nvim.messages())

    nvim.api.command("RestLsp statistics")
    wait_for(lambda: nvim.text().startswith("No suggestions have been counted"))
    assert json.loads(nvim.text().partition("\n\n")[2])["pid"] == service.statistics()["pid"]

    nvim.api.command("RestLsp log")
    for fact in (str(service.program), MODEL, "Loaded", service.statistics()["log"]):
        assert fact in nvim.text()
    assert "retry_count" not in nvim.text()

    nvim.api.command("checkhealth rest-lsp")
    wait_for(lambda: MODEL in nvim.text())
    assert "ERROR" not in nvim.text()

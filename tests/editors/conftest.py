import json
import subprocess

import pytest

from tests.editors.samples import GREETINGS, LIBRARY
from tests.editors.service import Service, find_tool, wait_for

WORKSPACE_SETTINGS = {
    "rest-lsp.path": "/the/workspace/chose/this",
    "rest-lsp.model": "the-workspace/chose-this",
    "rest-lsp.max_tokens": 100,
}


def require_tool(name):
    return find_tool(name) or pytest.skip(f"{name} is not installed; .ci/editors installs it")


@pytest.fixture(scope="session")
def nvim_program():
    program = require_tool("nvim")
    check = [program, "--clean", "--headless", "+if !has('nvim-0.12') | cquit | endif", "+quit"]
    if subprocess.run(check).returncode != 0:
        pytest.skip("nvim is older than 0.12; .ci/editors installs a newer one")
    return program


@pytest.fixture(scope="session")
def vscode_programs():
    from tests.editors.vscode import VSIX

    programs = require_tool("code-server"), require_tool("chromium")
    if not VSIX.exists():
        pytest.skip("the extension is not packaged; .ci/editors packages it")
    return programs


@pytest.fixture(scope="session")
def shared_service(tmp_path_factory, smollm):
    service = Service(tmp_path_factory.mktemp("service"))
    yield service
    service.stop()


@pytest.fixture
def service(shared_service):
    shared_service.forget_messages()
    return shared_service


@pytest.fixture
def nvim(nvim_program, service, tmp_path_factory):
    from tests.editors.neovim import Neovim

    # Not tmp_path, whose long name leaves no room for a socket's.
    editor = Neovim(nvim_program, tmp_path_factory.mktemp("nvim"), service.environment)
    try:
        yield editor
        assert "stack traceback" not in editor.messages()
    finally:
        editor.close()


@pytest.fixture
def suggesting(nvim):
    nvim.setup()
    nvim.open(GREETINGS)
    nvim.start_greeting()
    return nvim


@pytest.fixture(scope="module")
def window(vscode_programs, shared_service, tmp_path_factory):
    """One window for each file of tests, on a workspace that tries to choose program and model."""
    from tests.editors.vscode import start_vscode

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

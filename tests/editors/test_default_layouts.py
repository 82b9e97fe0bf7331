"""The formats that users get by default, from a checkpoint on disk to the text in each editor."""

import subprocess

import pytest

from tests.editors.service import wait_for
from tests.support.bigrams import FAMILIES, save_bigram_model

HEAD, REST = "def pay(order):\n    value = order", "get_total()"
# Qwen spells the closers in three ways here, and the project's other file votes to go on.
ODDS = {f" order.{REST}": 0.4, f" order.{REST}\n": 0.35, f" order.{REST}.rounded": 0.25}
OTHER = "".join(f"def fee{n}(order):\n    value = order.get_total().rounded\n" for n in range(9))
LAYOUT_NAMES = {"qwen": "qwen2.5-coder layout", "codellama": "codellama-spm layout"}


@pytest.fixture(params=FAMILIES)
def checkpoint(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    return str(save_bigram_model(folder, request.param, ODDS)), LAYOUT_NAMES[request.param]


def fill(project):
    (project / "fees.py").write_text(OTHER)
    subprocess.run(["git", "init", "--quiet", project], check=True)


def test_neovim_shows_a_whole_infill_that_stops_at_the_end_marker(nvim, service, checkpoint):
    model, layout = checkpoint
    fill(nvim.project)
    nvim.setup(settings={"model": model})
    nvim.open(HEAD + "\n    return value\n")
    wait_for(lambda: service.has_indexed(nvim.project))
    nvim.type("kA.")
    wait_for(nvim.ghost, REST)
    nvim.type("<Esc>")
    nvim.api.command("RestLsp explain")
    wait_for(lambda: layout in nvim.text())
    assert "the model ended its text" in nvim.text()


def test_vscode_shows_a_whole_infill_that_stops_at_the_end_marker(vscode, checkpoint):
    model, layout = checkpoint
    fill(vscode.project)
    vscode.configure(model=model)
    wait_for(lambda: "ready" in vscode.status() and model in vscode.status())
    vscode.open(f"{layout.split()[0]}.py", HEAD)
    vscode.type_for_suggestion(".")
    wait_for(vscode.ghost, REST)
    vscode.press("Tab")
    wait_for(lambda: vscode.text().strip(), f"{HEAD}.{REST}")

"""`setup`, `models` and `clean`, against a stand-in for the hub."""

import json
import shutil
import subprocess

import pytest

from tests.support.commands import REST_LSP, refusal, rest_lsp
from tests.support.hub import SERVED
from tests.support.service import eventually, write_project


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("REST_LSP_DEVICE", "cpu")
    monkeypatch.setenv("REST_LSP_THREADS", "1")


def listed():
    return {row.pop("name"): row for row in json.loads(rest_lsp("models", "list", "--json").stdout)}


def test_setup_goes_from_nothing_to_the_editors_next_step(hub, tmp_path):
    package = ".venv/lib/python3.11/site-packages/shapes/area.py"
    files = {
        "a.py": "x = 1\n",
        ".venv/pyvenv.cfg": "",
        package: "def area(w, h):\n    return w * h\n" * 9,
    }
    root = write_project(tmp_path / "project", files)
    (tmp_path / ".vscode/extensions").mkdir(parents=True)
    said = rest_lsp("setup", root, "--yes", env={"HOME": str(tmp_path)}).stdout
    steps = ["will not serve", f"The model is {SERVED}: ", "to download, with", "A test suggestion"]
    steps += ["installed packages? yes", "VS Code: run these", "--install-extension rest-lsp.vsix"]
    places = [said.index(step) for step in steps]
    assert places == sorted(places) and "No corpus was built" not in said
    assert listed()[SERVED]["in_use"]

    hub.requests.clear()
    again = rest_lsp("setup", root).stdout
    assert "it is on disk" in again and "A corpus is in place" in again
    assert not any(SERVED in request for request in hub.requests)


def test_setup_offers_no_corpus_of_packages_to_a_project_with_none(hub, tmp_path):
    root = write_project(tmp_path / "project", {"a.py": "x = 1\n"})
    said = rest_lsp("setup", root, "--yes", env={"HOME": str(tmp_path)}).stdout
    assert "A test suggestion" in said and "installed packages" not in said


@pytest.mark.parametrize(("answer", "message"), [("n\n", "Nothing was"), ("", "Pass --yes")])
def test_setup_downloads_nothing_unasked(hub, tmp_path, answer, message):
    assert message in refusal("setup", stdin=answer)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_model_larger_than_the_disk_is_refused_before_it_starts(hub, tmp_path):
    hub.claimed_size = shutil.disk_usage(tmp_path).total
    assert "Free space, or move HF_HOME" in refusal(
        "setup", "--yes", env={"REST_LSP_MODEL": SERVED}
    )
    assert not any("GET" in line and "/resolve/" in line for line in hub.requests)


def test_remove_takes_only_what_is_named(hub, tiny_model):
    rest_lsp("models", "pull", SERVED)
    (snapshot,) = hub.cache.glob("*/snapshots/*")
    for quantization in ("Q8_0", "Q4_0"):
        (snapshot / f"m-{quantization}.gguf").write_text(quantization)
    found = listed()
    assert set(found) == {SERVED, f"{SERVED}:Q8_0", f"{SERVED}:Q4_0"}
    assert found[SERVED]["bytes"] > len(hub.files["model.safetensors"])

    assert "not among the downloads" in refusal("models", "remove", "HuggingFaceTB/*")
    assert "no download" in refusal("models", "remove", tiny_model)
    rest_lsp("models", "remove", SERVED, f"{SERVED}:q4_0")
    assert set(listed()) == {f"{SERVED}:Q8_0"}


def test_clean_offers_what_is_left_over_and_spares_what_is_in_use(hub, home, tmp_path, tiny_model):
    kept, gone = (write_project(tmp_path / name, {"a.py": "x = 1\n"}) for name in ("kept", "gone"))
    for root in (kept, gone):
        rest_lsp("index", root, "--model", tiny_model)
    shutil.rmtree(gone)
    hub.flowing.clear()
    with subprocess.Popen([*REST_LSP, "models", "pull", SERVED]) as pulling:
        try:
            eventually(hub.is_stalled)
            asked = rest_lsp("clean", stdin="n\n").stdout
        finally:
            pulling.kill()
    assert f"index of {gone}" in asked and "download" not in asked
    assert len(list(home.rglob("manifest.json"))) == 2

    assert f"abandoned download of {SERVED}" in rest_lsp("clean", "--yes").stdout
    assert len(list(home.rglob("manifest.json"))) == 1 and not hub.pieces()
    assert rest_lsp("clean").stdout == "There is nothing to clean.\n"

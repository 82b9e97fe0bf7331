"""`rest-lsp doctor` tells one true story."""

import shutil

from rest_lsp.glide.stored import drafter_path
from rest_lsp.models.model import Model
from tests.support.commands import rest_lsp
from tests.support.hub import SERVED
from tests.support.service import write_project


def findings(*arguments, **options):
    result = rest_lsp("doctor", "--device", "cpu", *arguments, check=False, **options)
    rows = [line.split(maxsplit=2) for line in result.stdout.splitlines()]
    assert (result.returncode != 0) == any(row[0] == "FAIL" for row in rows)
    found = {}
    for verdict, subject, text in rows:
        found[subject] = f"{found.get(subject, '')} {verdict} {text}".strip()
    return found


def test_a_refused_automatic_model_and_an_index_without_weights(hub, tmp_path):
    root = write_project(tmp_path / "project", {"a.py": "x = 1\n"})
    before = findings(root)
    assert f"Using {SERVED} for now. note {SERVED} is not on disk" in before["model"]
    assert before["hub"] == f"ok The hub serves {SERVED}."
    assert {"state", "device", "index", "daemon", "editors"} < set(before)
    assert not any("GET" in line and "/resolve/" in line for line in hub.requests)

    rest_lsp("index", root, env={"REST_LSP_DEVICE": "cpu"})
    assert findings(root)["index"].endswith("1 file, intact.")

    rest_lsp("models", "pull", env={"REST_LSP_DEVICE": "cpu"})
    model = findings(root)["model"]
    assert model.startswith("note The hub will not serve") and f"ok {SERVED} is on disk" in model
    assert "cannot see below the cursor" in model


def test_a_model_that_cannot_be_had(hub, tmp_path):
    gated = findings("--model", "someone/gated", cwd=tmp_path)["hub"]
    assert gated.startswith("FAIL") and "hf auth login" in gated
    offline = findings("--model", SERVED, cwd=tmp_path, env={"HF_HUB_OFFLINE": "1"})["hub"]
    assert offline.startswith("FAIL") and "HF_HUB_OFFLINE is set" in offline


def test_half_copied_weights_fail(tiny_model, tmp_path):
    weights = shutil.copytree(tiny_model, tmp_path / "model") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[: weights.stat().st_size // 2])
    assert findings("--model", weights.parent, cwd=tmp_path)["model"].startswith("FAIL")


def test_doctor_finds_a_damaged_index_and_drafter(home, tmp_path, tiny_model, monkeypatch):
    monkeypatch.setenv("REST_LSP_MODEL", str(tiny_model))
    root = write_project(tmp_path / "project", {"a.py": "x = 1\n"})
    rest_lsp("index", root)
    assert findings(root)["index"].endswith("1 file, intact.")

    (manifest,) = home.rglob("manifest.json")
    manifest.write_text("{")
    drafter = drafter_path(Model.load(tiny_model))
    drafter.parent.mkdir()
    drafter.write_text("not weights")

    found = findings(root)
    assert found["index"].startswith("FAIL") and found["drafter"].startswith("FAIL The drafter")

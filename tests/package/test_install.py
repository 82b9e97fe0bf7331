"""The package as users install it, away from this checkout."""

import json
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run(*git, *command, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_an_installed_copy_indexes_and_completes(source, repository, smollm, tmp_path, monkeypatch):
    pip = [sys.executable, "-m", "pip"]
    target = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, repository)
        [target] = tmp_path.glob("*.whl")
    # Dependencies are borrowed by a plain path entry, which leaves out the editable install.
    venv.create(tmp_path / "venv")
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    python, command = tmp_path / "venv/bin/python", tmp_path / "venv/bin/rest-lsp"
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        target,
    )
    where = run(
        python,
        "-Pc",
        "import rest_lsp, rest_datastore as d; print(*rest_lsp.__path__, *d.__path__)",
    )
    assert {Path(path).parent for path in where.split()} == {packages}
    # Compiling takes half a minute. numba uses a cached kernel only for the very same source.
    for package in (CHECKOUT / "rest_lsp", CHECKOUT / "datastore/rest_datastore"):
        for kernel in package.rglob("__pycache__/*.nb[ic]"):
            copy = packages / kernel.relative_to(package.parent)
            if copy.parent.is_dir():
                shutil.copy(kernel, copy)

    project = tmp_path / "project"
    (project / "datastore").mkdir(parents=True)
    (project / "datastore/__init__.py").write_text("raise SystemExit('the wrong datastore')\n")
    (project / "add.py").write_text("def add(first, second):\n    return first +\n")
    monkeypatch.setenv("REST_LSP_MODEL", smollm)
    monkeypatch.setenv("REST_LSP_TIME_BUDGET_MS", "0")
    run(command, "index", cwd=project)
    assert run(command, "index", "--list", cwd=project).split() == [
        "add.py",
        "datastore/__init__.py",
    ]
    assert (
        "second" in json.loads(run(command, "complete", "add.py:2", "--json", cwd=project))["text"]
    )

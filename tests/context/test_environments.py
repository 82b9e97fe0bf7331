"""Which Python environment is read, and the standard library's names."""

import base64
import hashlib

import pytest

from rest_lsp.context.environments import Hints, environment_for
from tests.context.test_libraries import members

TABLE = "class Table:\n    def add_section(self): ...\n"


def environment(prefix):
    (site := prefix / "lib/python3.12/site-packages").mkdir(parents=True)
    (prefix / "pyvenv.cfg").touch()
    (site / "grid.py").write_text(TABLE)
    return site


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"])
def test_one_outside_the_project_gives_its_members(project, tmp_path, monkeypatch, variable):
    repository, marked = project({"pyproject.toml": ""}), "from grid import Table\nTable().‸"
    environment(tmp_path / "outside")
    assert "add_section" not in members(repository, "a.py", marked)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv(variable, str(tmp_path / "outside"))
    repository.context.use(Hints.here(""))
    assert "add_section" in members(repository, "a.py", marked)


@pytest.mark.posix
def test_the_choice_comes_first_and_the_shell_last(tmp_path):
    (root := tmp_path.resolve() / "shop").mkdir()
    key = base64.urlsafe_b64encode(hashlib.sha256(bytes(root)).digest()).decode()[:8]
    hints = Hints(f"{tmp_path}/mine/bin/python", "", f"{tmp_path}/active", f"{tmp_path}/poetry")
    assert environment_for(root, root, hints) is None
    for prefix, found_by in [
        ("active", "VIRTUAL_ENV"),
        (f"poetry/shop-{key}-py3.12", "Poetry"),
        ("shop/.venv", "the project"),
        ("mine", "python_environment"),
    ]:
        site = environment(tmp_path.resolve() / prefix)
        assert environment_for(root, root, hints) == (site, found_by)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("os", "fsencode"),
        ("shutil", "SameFileError"),
        ("statistics", "quantiles"),
        ("math", "isqrt"),
    ],
)
def test_the_standard_library_needs_no_environment(project, module, name):
    assert name in members(project({}), "a.py", f"import {module}\n{module}.‸")


def test_types_that_come_without_a_manifest(project):
    repository = project(
        {"node_modules/@types/oven/index.d.ts": "export function preheat(): void;"}
    )
    assert "preheat" in members(repository, "a.ts", "import * as oven from 'oven';\noven.‸")

"""Names from a virtual environment and from node_modules."""

import json
import sysconfig

import pytest

from rest_lsp.context import files, libraries
from rest_lsp.context.ranking import guess_names
from rest_lsp.context.similar import find_similar

SITE = ".venv/lib/python3.11/site-packages"
CLIENT = "class Client:\n    def fetch_invoice_batch(self, account_id, page_size): ...\n"
CLIENT_TS = "export declare class Client {\n  fetchInvoiceBatch(accountId: string): void;\n}\n"
USE = "from acme import Client\n\nclient = Client()\nclient.‸\n"
USE_TS = "import { Client } from 'acme';\n\nconst client = new Client();\nclient.‸\n"


def venv(modules):
    return {".venv/pyvenv.cfg": "home = /usr\n"} | {f"{SITE}/{p}": t for p, t in modules.items()}


def npm(declarations, package="acme", **manifest):
    held = {"package.json": json.dumps(manifest)} | declarations
    return {f"node_modules/{package}/{path}": text for path, text in held.items()}


def members(repository, path, marked):
    return {d.name for d in repository.cursor(path, marked).receiver_members()}


@pytest.fixture
def always_recheck(monkeypatch):
    monkeypatch.setattr(files, "RECHECK_SECONDS", -1)


@pytest.mark.parametrize(
    ("installed", "path", "marked", "signature"),
    [
        (venv({"acme/__init__.py": CLIENT}), "a.py", USE, "fetch_invoice_batch(self, account_id"),
        (npm({"index.d.ts": CLIENT_TS}), "a.ts", USE_TS, "fetchInvoiceBatch(accountId: string)"),
    ],
    ids=["python", "typescript"],
)
def test_a_method_of_an_imported_class_is_the_first_guess_and_is_quoted(
    project, installed, path, marked, signature
):
    repository, marked = project(installed), marked.replace("‸", "fet‸")
    assert signature in repository.text(path, marked)
    cursor = repository.cursor(path, marked)
    best = guess_names(cursor, find_similar(cursor, []), [])[0]
    assert signature.startswith(f"{best.definition.name}(")
    assert cursor.catalog.words_starting("fet") == [best.definition.name]


PYTHON_LAYOUTS = {
    "one file": {"acme.py": CLIENT},
    "stub beside source": {"acme/__init__.pyi": CLIENT, "acme/__init__.py": "class Client: ..."},
    "stub package": {"acme-stubs/__init__.pyi": CLIENT, "acme/__init__.py": "class Client: ..."},
    "re-export": {
        "acme/__init__.py": "from .api import (\n    Client as Client,\n)\n",
        "acme/api/__init__.py": "from .._core import *\n",
        "acme/_core.py": CLIENT,
    },
    "renamed": {
        "acme/__init__.py": "from acme.impl import Engine as Client\n",
        "acme/impl.py": CLIENT.replace("Client", "Engine"),
    },
    "fallback": {
        "acme/__init__.py": "try:\n    from .impl import Client\nexcept OSError:\n    Client = 0\n",
        "acme/impl.py": CLIENT,
    },
    "base in another package": {
        "acme/__init__.py": "import other.kit\nclass Client(other.kit.Base): ...\n",
        "other/__init__.py": "",
        "other/kit.py": CLIENT.replace("Client", "Base"),
    },
    "cycle": {
        "acme/__init__.py": "from .a import *\nfrom .b import *\n",
        "acme/a.py": "from acme import *\nfrom . import Client\n",
        "acme/b.py": CLIENT,
    },
}


@pytest.mark.parametrize("layout", PYTHON_LAYOUTS)
def test_python_layouts(project, layout):
    assert members(project(venv(PYTHON_LAYOUTS[layout])), "a.py", USE) == {"fetch_invoice_batch"}


NPM_LAYOUTS = {
    "types": npm({"lib/main.d.ts": CLIENT_TS}, types="lib/main.d.ts"),
    "beside main": npm({"dist/main.d.ts": CLIENT_TS}, main="./dist/main.js"),
    "exports": npm(
        {"out/a.d.mts": CLIENT_TS},
        exports={".": {"import": {"default": "./out/b.mjs", "types": "./out/a.d.mts"}}},
    ),
    "@types": npm({}) | npm({"index.d.ts": CLIENT_TS}, package="@types/acme"),
    "re-export": npm(
        {
            "index.d.ts": "export * from './api/index.js';\n",
            "api/index.d.ts": "export { c as Client } from '../chunk';\n",
            "chunk.d.ts": CLIENT_TS.removeprefix("export ") + "export { Client as c };\n",
        }
    ),
    "merged with an interface": npm(
        {
            "index.d.ts": "import Base from './base';\nexport declare class Client {\n}\n"
            "export interface Client extends Base {\n}\n",
            "base.d.ts": CLIENT_TS.replace("declare class Client", "default class Calls"),
        }
    ),
    "broken manifest": npm({"package.json": "[{", "index.d.ts": CLIENT_TS}),
}


@pytest.mark.parametrize("layout", NPM_LAYOUTS)
def test_npm_layouts(project, layout):
    assert members(project(NPM_LAYOUTS[layout]), "src/a.ts", USE_TS) == {"fetchInvoiceBatch"}


def test_a_linked_store_is_followed_but_a_link_to_the_projects_own_package_is_not(project):
    stored = ".pnpm/acme@1/node_modules/acme"
    own = {"packages/kit/dist/index.d.ts": CLIENT_TS}
    own |= {"packages/kit/package.json": '{"types": "dist/index.d.ts"}', ".gitignore": "dist\n"}
    repository = project(npm({"index.d.ts": CLIENT_TS}, package=stored) | own)
    (repository.root / "node_modules/acme").symlink_to(stored)
    (repository.root / "node_modules/kit").symlink_to("../packages/kit")
    assert members(repository, "a.ts", USE_TS) == {"fetchInvoiceBatch"}
    assert members(repository, "b.ts", USE_TS.replace("acme", "kit")) == set()


def test_a_builtin_of_node_comes_from_its_types(project):
    declared = 'declare module "fs" {\n    export function readFileSync(path: string): Buffer;\n}\n'
    repository = project(npm({"fs.d.ts": declared}, package="@types/node"))
    assert members(repository, "a.ts", "import * as fs from 'node:fs';\nfs.‸") == {"readFileSync"}
    assert members(repository, "a.js", "const disk = require('fs');\ndisk.‸") == {"readFileSync"}


ACME = {
    "acme/__init__.py": "from typing import Any\nfrom .session import Session, connect\n"
    "def _hidden(): ...\n",
    "acme/session.py": "from .reply import Reply\n"
    "class Session:\n    def send(self, body) -> Reply: ...\n    def _retry(self): ...\n"
    "def connect(host, timeout=3) -> Session: ...\ndef unlisted(): ...\n",
    "acme/reply.py": "class Reply:\n    def raise_for_status(self): ...\n",
}


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("import acme as a\na.‸", "Session connect"),
        ("from acme import ‸", "Session connect"),
        ("from acme import (\n    Session,\n    ‸\n)", "Session connect"),
        ("import acme\nwith acme.connect(host) as link:\n    link.‸", "send"),
        ("from acme import Session\nreply = Session().send(1)\nreply.‸", "raise_for_status"),
        ("from acme import Session\ns = Session()\ns.send(1).‸", "raise_for_status"),
        (
            "from acme import Session\nclass Mine(Session):\n    def a(self):\n        self.‸",
            "a send",
        ),
    ],
)
def test_what_can_follow(project, marked, expected):
    assert members(project(venv(ACME)), "a.py", marked) == set(expected.split())


def test_the_open_call_of_a_library_shows_its_parameters(project):
    repository = project(venv(ACME) | {"net.py": "def connect(socket): ...\n"})
    assert "def connect(host, timeout=3)" in repository.text("a.py", "import acme\nacme.connect(‸")


def test_a_file_is_read_only_once_the_code_leads_to_it(project):
    repository = project(venv(ACME | {"unused.py": CLIENT}))

    def read(marked):
        sources = repository.cursor("a.py", marked).reach.libraries.sources
        return {path.rpartition("/")[2] for path in sources}

    assert read("import acme\nacme.‸") == {"__init__.py"}
    assert read("import acme\ns = acme.Session()\n‸") == {"__init__.py", "session.py"}
    assert "reply.py" in read("import acme\ns = acme.Session()\ns.send(‸")


def test_a_librarys_names_stay_with_the_file_that_imports_them(project):
    repository = project(venv({"acme.py": CLIENT}))
    assert "fetch_invoice_batch" in repository.text("a.py", USE)
    assert repository.text("b.py", "client.fet‸") == ""
    assert "fetch_invoice_batch" in repository.text("a.py", USE)


def test_a_name_of_a_module_is_not_offered_without_the_module(project):
    marked = "import acme\nacme.Session()\nconn‸"
    assert project(venv(ACME)).cursor("a.py", marked).resolve("connect") is None


def test_a_namesake_in_the_project_lends_no_members(project):
    ours = {"shop/client.py": "class Client:\n    def greet_customer(self): ...\n"}
    assert members(project(venv({"acme.py": CLIENT}) | ours), "a.py", USE) == {
        "fetch_invoice_batch"
    }


def test_the_project_wins_over_its_installed_copy(project):
    ours = {"src/acme/__init__.py": "class Client:\n    def fetch_today(self): ...\n"}
    assert members(project(venv({"acme.py": CLIENT}) | ours), "a.py", USE) == {"fetch_today"}


def test_an_install_an_upgrade_and_an_exclusion_are_noticed(project, always_recheck):
    repository = project({"pyproject.toml": ""})
    assert repository.text("a.py", USE) == ""
    repository.write(venv({"acme.py": CLIENT}))
    assert "fetch_invoice_batch" in repository.text("a.py", USE)
    repository.write(venv({"acme.py": CLIENT.replace("invoice_batch", "all")}))
    assert "fetch_all" in repository.text("a.py", USE)
    assert "invoice" not in repository.text("a.py", USE)
    repository.write({".rest-lsp-ignore": ".venv/\n"})
    assert repository.text("a.py", USE) == ""


def test_nothing_is_run(project, tmp_path):
    trace = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    installed = {"acme/__init__.py": trace + CLIENT, "hook.pth": f"import os; {trace}"}
    assert members(project(venv(installed)), "a.py", USE) == {"fetch_invoice_batch"}
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("bound", "value"), [("MOST_FILES", 5), ("MOST_BYTES", 5 * 30)])
def test_reading_stops_at_its_bounds(project, monkeypatch, bound, value):
    monkeypatch.setattr(libraries, bound, value)
    chain = {f"m{i}.py": f"from m{i + 1} import *\nname{i} = 1\n".ljust(30) for i in range(9)}
    found = members(project(venv(chain)), "a.py", "import m0\nm0.‸")
    assert found == {f"name{i}" for i in range(5)}


@pytest.mark.parametrize(
    ("marked", "name"),
    [
        ("import numpy as np\nnp.‸", "linspace"),
        ("import numpy as np\nrng = np.random.default_rng(0)\nrng.‸", "integers"),
        ("import pytest\npytest.‸", "raises"),
        ("from tokenizers import Tokenizer\nt = Tokenizer.from_file(path)\nt.‸", "encode_batch"),
        ("from pygls.lsp.server import LanguageServer\ns = LanguageServer()\ns.‸", "start_io"),
    ],
)
def test_packages_that_are_really_installed(project, marked, name):
    repository = project({".venv/pyvenv.cfg": ""})
    (repository.root / SITE).parent.mkdir(parents=True)
    (repository.root / SITE).symlink_to(sysconfig.get_path("purelib"))
    assert name in members(repository, "a.py", marked)


def test_a_request_that_resumes_sees_its_own_files_again(project):
    repository = project({"other.py": "x = 1\n"})
    marked = "class Cart:\n    def add_item(self): ...\n\n\ncart = Cart()\n‸"
    cursor, hold = repository.cursor("unsaved.py", marked), repository.context.holder()
    repository.cursor("other.py", "x‸")
    with hold():
        assert [member.name for member in cursor.members_after("cart.")] == ["add_item"]

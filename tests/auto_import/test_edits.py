"""In these texts, ⟦…⟧ is what importing adds. With no such mark, nothing may be added."""

import random
import re

import pytest

from rest_lsp.auto_import.importer import Importer

MONEY = "RATE = 2\ncache = {}\n\nclass Coin: ...\n\ndef cents(n): ...\ndef euros(n): ...\n"
PACKAGE = {"src/shop/__init__.py": "", "src/shop/money.py": MONEY, "src/shop/tax.py": "VAT = 1\n"}
MONEY_TS = "export function cents() {}\nexport const euros = 1;\nexport interface Coin {}\n"
APP = {"src/lib/money.ts": MONEY_TS, "src/tax.ts": "export const VAT = 1;\n"}


@pytest.fixture
def check(project):
    def check(files, path, marked, **options):
        repository = project(files)
        text, expected = re.sub(r"(?s)⟦.*?⟧", "", marked), re.sub(r"[⟦⟧]", "", marked)
        for _ in range(2):  # the second time, nothing is missing
            buffer = repository.buffer(path, text)
            importer = Importer(repository.context, buffer, len(text), **options)
            edit = importer.edit_for(re.findall(r"\w+", text))
            text = buffer.edited(edit).text if edit else text
            assert text == expected

    return check


@pytest.mark.parametrize(
    "marked",
    [
        "⟦from shop.money import cents\n\n\n⟧def f():\n    cents(1)\n",
        "⟦from shop.money import cents\n\n⟧# about x\nx = cents(1)",
        '#!/usr/bin/env python\n"""About\nit."""\n⟦\nfrom shop.money import cents\n⟧\ncents(1)',
        "# Licence\n⟦\nfrom shop.money import cents\n⟧\ncents(1)",
        "from __future__ import annotations\n⟦\nfrom shop.money import cents\n⟧\ncents(1)",
        "import os\n\nimport yaml\n⟦\nfrom shop.money import cents\n⟧\ncents(1)",
        "import os\nimport yaml\n⟦from shop.money import cents\n⟧\ncents(1)",
        "import os\n\n⟦from shop.money import cents\n⟧from shop.tax import VAT\n\ncents(1)",
        "⟦from .money import cents\n⟧from .tax import VAT\n\ncents(1)",
        "from shop.money import ⟦cents, ⟧euros\ncents(1)",
        "from .money import RATE, ⟦Coin, ⟧euros  # noqa\nCoin()",
        "from .money import cents⟦, euros⟧  # a, b\neuros(1)",
        "from .money import (\n    RATE,  # why\n⟦    cents,\n⟧    euros,\n)\ncents(1)",
        "from .money import (\n    RATE,\n    cents⟦,⟧  # why\n⟦    euros\n⟧)\neuros(1)",
        "from .money import RATE\n⟦from .money import cents\n⟧from .money import euros\ncents(1)",
        "⟦from shop.money import Coin, cents\nfrom shop.tax import VAT\n\n⟧cents(Coin(), VAT)",
        "import os\n⟦\nfrom shop.money import cents\n⟧\ncents(1)\nfrom shop.money import euros\n",
        "⟦from shop.money import cents\n\n⟧if a:\n    from shop.money import Coin\ncents(1)",
        "from shop.money import (\n    cents,\ncents(1)",
        "cache.clear()",
    ],
)
def test_python_style_and_place(check, marked):
    check(PACKAGE, "src/shop/cart.py", marked)


def test_a_long_line_is_wrapped(project):
    repository, long = project(PACKAGE), "euros as " + "e" * 55
    buffer = repository.buffer("src/shop/a.py", f"from shop.money import {long}\ncents(1)\n")
    edit = Importer(repository.context, buffer, 0).edit_for(["cents"])
    wrapped = f"from shop.money import (\n    cents,\n    {long},\n)\ncents(1)\n"
    assert buffer.edited(edit).text == wrapped


@pytest.mark.parametrize(
    ("files", "path", "marked"),
    [
        ({"money.py": MONEY}, "a.py", "⟦from money import cents\n\n⟧cents(1)"),
        ({"app/lib/money.py": MONEY}, "a.py", "⟦from app.lib.money import cents\n\n⟧cents(1)"),
        ({"tools/money.py": MONEY}, "tools/a.py", "⟦from money import cents\n\n⟧cents(1)"),
        ({"__init__.py": "", "money.py": MONEY}, "a.py", "⟦from .money import cents\n\n⟧cents(1)"),
        (PACKAGE, "tests/test_a.py", "⟦from shop.money import cents\n\n⟧cents(1)"),
        (
            PACKAGE
            | {"src/shop/__init__.py": "from .money import Coin\n"}
            | {"tests/test_b.py": "from shop import Coin\n"},
            "tests/test_a.py",
            "⟦from shop import Coin\n\n⟧Coin()",
        ),
        ({"b.py": "import numpy as np\n"}, "a.py", "import os\n⟦\nimport numpy as np\n⟧\nnp.e"),
        (
            {"b.py": "from pathlib import Path"},
            "a.py",
            "import os\n⟦from pathlib import Path\n⟧Path()",
        ),
        ({"b.py": "import urllib.parse\n"}, "a.py", "⟦import urllib.parse\n\n⟧urllib.parse.quote"),
        (
            {"b.py": "import urllib.parse\n"},
            "a.py",
            "⟦import urllib.request\n\n⟧urllib.request.urlopen, parse",
        ),
        (PACKAGE | {"b.py": "from shop import tax"}, "a.py", "⟦from shop import tax\n\n⟧tax.VAT"),
        ({"a.py": MONEY, "b.py": MONEY}, "c.py", "cents(1)"),
        ({"a.py": MONEY, "b.py": "from mint import Coin\n"}, "c.py", "Coin()"),
        (
            {"a.py": "import time\n", "b.py": "from time import time\n"},
            "c.py",
            "⟦from time import time\n\n⟧time()",
        ),
        ({"a.py": "def filter(): ...\n"}, "c.py", "filter(f, rows)"),
        ({"tests/kit.py": MONEY}, "c.py", "cents(1)"),
        ({"my-script.py": MONEY}, "c.py", "cents(1)"),
        ({"a.py": f"import c\n{MONEY}", "c.py": "x = 1"}, "c.py", "cents(1)"),
        ({"money.go": "func cents() {}"}, "a.go", "cents(1)"),
    ],
)
def test_python_origins(check, files, path, marked):
    check(files, path, marked)


def test_an_earlier_cell_may_have_imported_the_name(check):
    marked = "⟦from money import euros\n\n⟧cents(euros(1))"
    check({"money.py": MONEY}, "a.py", marked, earlier_cells=["from money import cents"])


@pytest.mark.parametrize(
    "marked",
    [
        "⟦import { cents } from './lib/money';\n\n⟧cents();\n",
        '"use client";\n⟦\nimport { cents } from "./lib/money";\n⟧\ncents();\n',
        '⟦import {cents} from "./lib/money.js"\n⟧import {VAT} from "./tax.js"\ncents()',
        "import a from 'a';\n\n⟦import { cents } from './lib/money';\n⟧import './z.css';\ncents()",
        "⟦import { cents } from '@/lib/money';\n⟧import { VAT } from '@/tax';\ncents()",
        "import { ⟦cents, ⟧euros } from '@/lib/money';\ncents()",
        "import {\n  cents,\n⟦  euros,\n⟧} from './lib/money';\nf(euros)",
        "import all⟦, { cents }⟧ from './lib/money';\ncents()",
        "import * as m from './lib/money';\n⟦import { cents } from './lib/money';\n⟧cents()",
        "import type { Coin } from './lib/money';\n⟦import { cents } from './lib/money';\n⟧cents()",
        "import type { A } from 'a';\n⟦import type { Coin } from './lib/money';\n⟧let c: Coin",
        "import { type A } from 'a'\nimport { ⟦type Coin, ⟧euros } from './lib/money'\nlet c: Coin",
        "import { cents⟦, Coin⟧ } from './lib/money';\nlet c: Coin",
    ],
)
def test_typescript_style_and_place(check, marked):
    check(APP, "src/cart.ts", marked)


@pytest.mark.parametrize(
    ("files", "path", "marked"),
    [
        (
            {"ui/index.tsx": "export default function Card() {}"},
            "a.tsx",
            "⟦import Card from './ui'\n\n⟧x = <Card />",
        ),
        (
            {"b.ts": 'import { useState } from "react";'},
            "a.ts",
            '⟦import { useState } from "react";\n\n⟧useState()',
        ),
        (
            {"b.ts": "import * as fs from 'node:fs'"},
            "a.ts",
            "⟦import * as fs from 'node:fs'\n\n⟧fs.rm()",
        ),
        (
            APP | {"src/b.ts": "import { cents } from '~/lib/money'"},
            "src/a.ts",
            "⟦import { cents } from '~/lib/money'\n\n⟧cents()",
        ),
        (
            {"money.js": "function cents() {}\nmodule.exports = { cents };\n"},
            "a.js",
            "const fs = require('fs');\n⟦const { cents } = require('./money');\n⟧cents()",
        ),
        ({"b.js": "const log = require('debug')('b');"}, "a.js", "log()"),
        ({"b.ts": "import styles from './b.css';", "b.css": "a {}"}, "a.ts", "styles.red"),
        ({"b.ts": "function cents() {}\nexport {};"}, "a.ts", "cents()"),
        ({"b.js": "function cents() {}"}, "a.js", "cents()"),
        ({"b.ts": "export class Request {}"}, "a.ts", "new Request()"),
        ({"b.ts": MONEY_TS, "c.ts": MONEY_TS}, "a.ts", "cents()"),
        ({"kit/package.json": "{}", "kit/money.ts": MONEY_TS}, "app/a.ts", "cents()"),
    ],
)
def test_typescript_origins(check, files, path, marked):
    check(files, path, marked)


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("‸\n\ndef f():\n    cents(1)\n", "from money import cents"),
        ("import os\nfrom mo‸\n\ncents(1)\n", "ney import cents"),
        ("import os\n\n‸\ncents(1)\n", "from money import cents"),
        ("from money import e‸\ncents(euros(1))\n", "uros"),
        ("import o‸\ncents(1)\n", ""),
        ("import os\n\n\n‸\ncents(1)\n", ""),
        ("x = 1\n‸\ncents(1)\n", ""),
        ('‸\n"""About it."""\ncents(1)\n', ""),
        ('"""About\n‸\nit."""\ncents(1)\n', ""),
        ("‸\nfrom money import cents\ncents(1)\n", ""),
    ],
)
def test_a_suggestion_among_the_imports(project, marked, expected):
    repository = project({"money.py": MONEY})
    buffer = repository.buffer("a.py", marked.replace("‸", ""))
    assert Importer(repository.context, buffer, marked.index("‸")).suggestion() == expected


def test_each_missing_import_is_an_edit_but_not_for_the_word_being_typed(project):
    repository, text = project({"money.py": MONEY}), "Coin()\n\neuros(unknown)\ncents"
    edits = Importer(repository.context, repository.buffer("a.py", text), len(text)).edits(
        re.findall(r"\w+", text)
    )
    assert [edit.text.split()[-1] for edit in edits if edit] == ["euros", "Coin"]


def test_any_text_gets_its_import_at_most_once_and_loses_nothing(project):
    repository, rng = project({"money.py": MONEY, "money.ts": MONEY_TS}), random.Random(0)
    pieces = [*"\n\n\n(){}[],;:=#`'\" ", "import ", "from ", "money", "'./money'", "//", '"""', "é"]
    pieces += ["cents(1)", "euros", "from money import ", "import { euros } from './money'\n"]
    added = 0
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=rng.randrange(14))) + "\ncents(1)\n"
        buffer = repository.buffer(rng.choice(["a.py", "a.ts"]), text)
        importer = Importer(repository.context, buffer, rng.randint(0, len(text)))
        importer.suggestion()
        if edit := importer.edit_for(["cents"]):
            added, buffer = added + 1, buffer.edited(edit)
            remaining = iter(buffer.text)
            assert all(character in remaining for character in text)
            assert not Importer(repository.context, buffer, 0).edit_for(["cents"]), text
    assert added > 100


CYCLE = {"p/__init__.py": "", "p/b.py": f"from . import c\n{MONEY}", "p/c.py": "import p.a\n"}
LAZY = "from __future__ import annotations\nfrom typing import TYPE_CHECKING\nif TYPE_CHECKING:\n"
SITE = ".venv/lib/python3.12/site-packages"


@pytest.mark.parametrize(
    ("files", "path", "marked"),
    [
        (CYCLE, "p/a.py", "cents(1)"),
        (CYCLE, "p/a.py", f"{LAZY}⟦    from .b import Coin\n⟧    import os\ncoin: Coin\n"),
        ({}, "a.py", "import os\n⟦from collections import Counter\n⟧Counter(os.sep)"),
        ({}, "a.py", "⟦import datetime\n\n⟧datetime.timedelta(1)"),
        ({}, "a.py", "⟦from datetime import datetime\n\n⟧datetime.now()"),
        ({}, "a.py", "token.strip(), count"),
        (PACKAGE, "a.py", "⟦from shop import tax\n\n⟧tax.VAT"),
        (PACKAGE, "a.py", "tax.amount"),
        (PACKAGE, "a.py", "# coding=latin-1\n⟦\nfrom shop.tax import VAT\n\n⟧f(VAT)"),
        (
            PACKAGE,
            "a.py",
            "import sys\nsys.path.append(\n    'src')\n⟦\nfrom shop.tax import VAT\n⟧f(VAT)",
        ),
        (
            {"src/shop/money.py": MONEY, "b.py": "from src.shop.money import euros\n"},
            "a.py",
            "⟦from src.shop.money import cents\n\n⟧cents(1)",
        ),
        ({"typings/mint/__init__.pyi": MONEY}, "a.py", "⟦from mint import cents\n\n⟧cents(1)"),
        (
            {"a.py": MONEY, "b.py": MONEY} | dict.fromkeys(["c.py", "d.py"], "from b import Coin"),
            "e.py",
            "⟦from b import Coin\n\n⟧Coin()",
        ),
        (
            {
                ".venv/pyvenv.cfg": "",
                f"{SITE}/mint_kit/__init__.py": MONEY,
                "pyproject.toml": '[project]\ndependencies = ["Mint-Kit>=2"]',
            },
            "a.py",
            "⟦from mint_kit import Coin\n\n⟧Coin()",
        ),
    ],
)
def test_python_as_it_would_run(check, files, path, marked):
    check(files, path, marked)


WORKSPACE = {
    "package.json": "{}",
    "kit/package.json": '{"name": "@shop/kit", "exports": {".": {"import": "./dist/index.js"}}}',
    "kit/src/index.ts": "export { cents } from './money';\n",
    "kit/src/money.ts": MONEY_TS,
    "web/package.json": '{"dependencies": {"@shop/kit": "*", "bell": "1"}}',
    "phone/package.json": '{"dependencies": {"router": "1"}}',
    "phone/a.tsx": "import { Link } from 'router';\n",
    "node_modules/bell/package.json": '{"types": "main.d.ts"}',
    "node_modules/bell/main.d.ts": "export * from './toast';\n",
    "node_modules/bell/toast.d.ts": "export declare function toast(): void;\n",
}
NODE_NEXT = {
    "package.json": '{"type": "module"}',
    "tsconfig.json": '{"extends": "./base"}',
    "base.json": '{"compilerOptions": {"module": "NodeNext"}}',
}


@pytest.mark.parametrize(
    ("files", "path", "marked"),
    [
        (WORKSPACE, "web/a.ts", "⟦import { cents } from '@shop/kit';\n\n⟧cents()"),
        (WORKSPACE, "web/a.ts", "f(euros)"),
        (WORKSPACE, "phone/b.ts", "cents()"),
        (WORKSPACE, "web/a.tsx", "x = <Link />"),
        (WORKSPACE, "web/a.ts", "⟦import { toast } from 'bell'\n\n⟧toast()"),
        (WORKSPACE, "phone/b.ts", "toast()"),
        (APP | NODE_NEXT, "src/a.ts", "⟦import { VAT } from './tax.js';\n\n⟧f(VAT)"),
        (APP | {"tsconfig.json": "{"}, "src/a.ts", "⟦import { VAT } from './tax';\n\n⟧f(VAT)"),
        (APP, "src/a.ts", "// @ts-check\n⟦\nimport { VAT } from './tax';\n\n⟧f(VAT)"),
        (APP, "src/a.ts", "/*\nA\n\nB\n*/\n⟦\nimport { VAT } from './tax';\n⟧\nf(VAT)"),
        (APP, "src/a.ts", "import './z';\n⟦import { VAT } from './tax';\n⟧f(VAT)"),
        (
            APP,
            "src/a.ts",
            "⟦import { VAT } from './tax';\n⟧// @ts-ignore\nimport z from './z';\nVAT",
        ),
        (
            APP | {"src/ui/b.ts": "import { VAT } from '@/tax';"},
            "src/ui/a.ts",
            "⟦import { cents } from '@/lib/money';\n\n⟧cents()",
        ),
    ],
)
def test_typescript_as_it_would_resolve(check, files, path, marked):
    check(files, path, marked)

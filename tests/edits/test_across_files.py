"""Renames and signatures that go on in other files, and what other servers add."""

import re

import pytest

from rest_lsp.bench.support.desks import Room
from rest_lsp.context.buffer import TextEdit
from rest_lsp.edits.reports import Diagnostic, Elsewhere
from tests.edits.desk import Desk, type_at

# « » is what the user changes to `fresh`, and ‹ › is what must follow.
RENAMES = {
    "Python": {
        "kit/__init__.py": 'from .mime import ‹sniff›\n__all__ = ["‹sniff›"]\n',
        "kit/mime.py": "def «sniff»(name): ...\n",
        "a.py": "from kit import ‹sniff›\n‹sniff›(1)\ndef f(sniff): return sniff\n",
        "b.py": "import kit.mime\nfrom kit import mime as m\nkit.mime.‹sniff›(m.‹sniff›)\n",
        "c.py": "from kit.mime import ‹sniff› as s\ns(1)\n",
        "d.py": "from dogs import sniff\nsniff(1)\n",
        "e.py": "from kit.mime import *\n‹sniff›(1)\n",
    },
    "begun at an import": {
        "a.py": "from mime import «sniff»\n‹sniff›(1)\n",
        "b.py": "from mime import ‹sniff›\n",
        "mime.py": "def ‹sniff›(name):\n    return ‹sniff›(name[1:])\n",
    },
    "a method, through a type and in an override": {
        "till.py": "class Till:\n    def «add»(self): ...\n",
        "a.py": "from till import Till\ndef f(t: Till, s: set):\n    t.‹add›(), s.add(1)\n",
        "b.py": "from till import Till\nclass Big(Till):\n    def ‹add›(self): ...\n",
    },
    "TypeScript": {
        "tsconfig.json": '{"compilerOptions": {"paths": {"#/*": ["./src/*"]}}, } // ours',
        "src/mime.ts": "export function «sniff»() {}\n",
        "src/index.ts": "export * from './mime';\n",
        "src/a.tsx": "import { ‹sniff› } from '#/index';\nconst a = <b id={‹sniff›()} />;\n",
        "src/b.ts": "import * as mime from './mime.js';\nmime.‹sniff›();\n",
    },
    "a Go package": {
        "p/a.go": "package p\nfunc «sniff»() {}\n",
        "p/b.go": "package p\nfunc f() { ‹sniff›() }\n",
        "q/c.go": "package q\nfunc f() { sniff() }\n",
    },
    "a Java class": {
        "p/Till.java": "package p;\nclass «Till» { ‹Till›() {} }\n",
        "q/A.java": "package q;\nimport p.‹Till›;\nclass A { ‹Till› till; }\n",
        "q/B.java": "package q;\nimport r.Till;\nclass B { Till till; }\n",
    },
}


@pytest.fixture
def room_of(project):
    return lambda files: Room(project(files).context)


def texts(room, paths):
    return {path: room.open(path).text for path in paths}


@pytest.mark.parametrize("case", RENAMES)
def test_tab_carries_a_rename_through_the_project(room_of, case):
    files = RENAMES[case]
    room = room_of({path: re.sub("[«»‹›]", "", text) for path, text in files.items()})
    ((path, marked),) = (it for it in files.items() if "«" in it[1])
    type_at(desk := room.open(path), marked[: marked.index("»") + 1], "fresh")
    room.follow(desk)

    assert {*room.desks} == {path for path, text in files.items() if re.search("[«‹]", text)}
    assert texts(room, files) == {p: re.sub("[«‹].*?[»›]", "fresh", it) for p, it in files.items()}


def test_a_re_export_keeps_its_name(room_of):
    files = {
        "mime.ts": "export const sniff = 1;\n",
        "index.ts": "export { sniff } from './mime';\n",
    }
    room = room_of(files | {"a.ts": "import { sniff } from '.';\nuse(sniff);\n"})
    type_at(desk := room.open("mime.ts"), "«sniff»", "guess")
    room.follow(desk)
    assert [*room.desks] == ["mime.ts", "index.ts"]
    assert room.open("index.ts").text == "export { guess as sniff } from './mime';\n"


@pytest.mark.parametrize(
    ("place", "typed", "calls"),
    [
        ("to«»,", ", cc", "post(a, cc, b), post(a, cc, body=b)"),
        ("«to, »", "", "post(b), post(body=b)"),
        ("«body»", "text", "post(a, b), post(a, text=b)"),
    ],
)
def test_a_new_signature_reaches_the_calls_in_other_files(room_of, place, typed, calls):
    head = "from mail import send as post\n"
    files = {"mail.py": "def send(to, body): ...\n", "a.py": f"{head}post(a, b), post(a, body=b)\n"}
    room = room_of(files)
    type_at(desk := room.open("mail.py"), place, typed)
    room.follow(desk)
    assert room.open("a.py").text == f"{head}{calls}\n"


@pytest.fixture
def renamed(room_of):
    room = room_of(
        {
            "till.py": "class Till:\n    def add(self): ...\n\n\ndef make(): ...\n",
            "a.py": "from till import make\nmake().add(), rows.add(1)\n",
        }
    )
    return room, room.open("till.py")


def test_a_file_that_is_opened_later_gets_the_edit_unless_the_rename_was_undone(renamed):
    room, desk = renamed
    type_at(desk, "«make»", "build")
    assert desk.step() == Elsewhere(room.root / "a.py", 0)
    assert room.open("a.py").step().edit.text == "build"
    type_at(desk, "«build»", "make")
    assert room.open("a.py").step() is None


def test_another_servers_error_on_the_old_name_is_a_use(renamed):
    room, desk = renamed
    type_at(desk, "«add»", "put")
    assert desk.step() is None
    there = Elsewhere(room.root / "a.py", 1)
    desk.diagnostics = [Diagnostic('No attribute "add" in Till', elsewhere=there)]
    assert desk.step() == there

    user = room.open("a.py")
    first, second = (it.span() for it in re.finditer("add", user.text))
    user.diagnostics = [Diagnostic('No attribute "add"', *first), Diagnostic("Bad call", *second)]
    assert [it.edit for it in user.tabs()] == [TextEdit(*first, "put")]


@pytest.mark.parametrize(
    ("fixes", "is_offered"),
    [
        (['import "sort"\n'], True),
        (['import "sort"\n', "var sort any\n"], True),
        (['import "sort"\n', 'import "other/sort"\n'], False),
        (["var sort any\n"], False),
    ],
)
def test_a_quick_fix_is_offered_if_it_alone_adds_an_import(fixes, is_offered):
    desk = Desk("package p\nfunc f() {\n\n}\n", "go")
    desk.type("{\n«»", "sort.Ints(a)")
    at, edits = desk.text.index("sort"), tuple(TextEdit(10, 10, it) for it in fixes)
    desk.diagnostics = [Diagnostic("undefined: sort", at, at + 4, edits)]
    assert desk.offer() == (edits[0] if is_offered else None)


@pytest.mark.parametrize(
    ("place", "typed", "imported"),
    [
        ("(«event»", "key", []),
        ("«KeyboardEvent»", "MouseEvent", []),
        ("«null»", "React.memo(f)", ["import React from 'react';"]),
    ],
)
def test_only_a_name_that_was_written_and_is_no_global_gets_an_import(
    room_of, place, typed, imported
):
    precedent = "import React, { KeyboardEvent, MouseEvent } from 'react';\n"
    line = "const f = (event: KeyboardEvent): React.ReactNode => null;\n"
    files = {"package.json": '{"dependencies": {"react": "19"}}', "a.ts": precedent, "b.ts": line}
    type_at(desk := room_of(files).open("b.ts"), place, typed)
    type_at(desk, ";\n«»", "\n")
    [*desk.tabs()]
    assert re.findall("import.*", desk.text.replace('"', "'")) == imported

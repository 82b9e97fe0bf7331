"""Which mentions of a name call for an import."""

import pytest

from rest_lsp.auto_import.unbound import unbound
from rest_lsp.languages import language_for
from rest_lsp.syntax.names import Names
from rest_lsp.syntax.reading import Reading

PYTHON_USES = [
    "x = cents(1)",
    "print(cents",
    "@cents\ndef f(): ...",
    "class A(cents): ...",
    "def f(a: cents = 1): ...",
    "def f(a=cents): ...",
    "def f() -> cents: ...",
    "x: cents = 1",
    "f(cents=cents)",
    "cents.rate = 1",
    "cents[0] = 1",
    "a[cents] = 1",
    "for a in cents: ...",
    "with a as b, cents(): ...",
    "if cents: a = 1",
    "f'{cents(1):>5}'",
    "match a:\n    case cents(): ...",
    "def f(cents): ...\ncents(1)",
    "from cents.core import other\ncents.x",
]
PYTHON_OTHERS = [
    "a.cents(1)",
    "f(cents=1)",
    "# cents(1)\n'cents'\n'''\ncents(1)\n'''\nf'{{cents}} cents'",
    *(
        (binding if "@" in binding else f"{binding}\n@").replace("@", "cents(1)")
        for binding in [
            "cents = 1",
            "a = cents = 1",
            "a, (b, *cents) = c",
            "cents: int",
            "if a: cents = 1",
            "def cents(): ...",
            "def f(a, *cents):\n    @",
            "def f(\n    a: dict[b, c],\n    cents: int = 0,\n):\n    @",
            "f(lambda a, cents: @)",
            "[@ for a, cents in b]",
            "with a as (b, cents): ...",
            "except E as cents: ...",
            "f(cents := 1)",
            "match a:\n    case P(x=cents): ...",
            "print(\ndef f():\n    cents = 1",
            "def f():\n    from a import b as cents\n    @",
            "from a import *",
        ]
    ),
]
SCRIPT_USES = [
    "const x = cents(1);",
    "a()\ncents(1)",
    "f({ cents })",
    "f({ a: cents })",
    "f(...cents)",
    "if (cents) {}",
    "x = a ? cents(1) : b",
    "x = a ? b(cents) : c",
    "function f(a: cents, b = 1) {}",
    "const f = (a = cents) => a",
    "const x: cents = 1",
    "x = `${cents(1)} left`",
    "x = <p>{cents(1)}</p>",
    "f(cents => 1)\ncents(1)",
    "class A extends cents {}",
    "switch (a) { case cents: break }",
]
SCRIPT_OTHERS = [
    "a.cents(1); a?.cents",
    "f({ cents: 1 })",
    "class A { cents(a) {} }",
    "interface A {\n  cents?: number\n  cents(): void\n}",
    "x = <a cents={1}>few cents left<cents /><b>cents</b></a>",
    "// cents(1)\n/* cents */ 'cents'; `cents`",
    "export { cents } from './a'",
    *(
        (binding if "@" in binding else f"{binding}\n@").replace("@", "cents(1)")
        for binding in [
            "let cents",
            "const { a: [b, cents] } = c",
            "function* cents() {}",
            "function f(a, cents: number) { @ }",
            "f(({ a, cents = 1 }: P): R => @)",
            "f(cents => @)",
            "class A { m(...cents) { @ } }",
            "try {} catch (cents) { @ }",
            "import a, { b as cents } from 'a'",
            "const { cents } = require('a')",
        ]
    ),
]


@pytest.mark.parametrize(
    ("family", "text", "needed"),
    [("python", text, text in PYTHON_USES) for text in PYTHON_USES + PYTHON_OTHERS]
    + [("tsx", text, text in SCRIPT_USES) for text in SCRIPT_USES + SCRIPT_OTHERS],
)
def test_a_mention(family, text, needed):
    found = unbound(Names(Reading(text, language_for(None, family))), "cents")
    assert bool(found) == needed
    assert not found or all(text.startswith("cents", use.start) for use in found.uses)

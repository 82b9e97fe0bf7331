"""In each case, « » is what the user renames to `fresh`, and ‹ › is each use that must follow."""

import re
from textwrap import dedent

import pytest

from tests.edits.desk import Desk

CASES = {
    "a parameter, and not that of another function": """python
        def total(«items», tax):
            if not ‹items›:
                return 0
            return sum(‹items›) + len(‹items›)

        def count(items):
            return len(items)
        """,
    "not members, keywords or words in strings": """python
        def show(«items»):
            print("no items", f"{‹items›}", cart.items, items=‹items›)
        """,
    "not a private member of the same name": """typescript
        class Cart {
          constructor(«items»: Item[]) {
            this.#items = ‹items›;
          }
        }
        """,
    "a signature of several lines": """python
        async def total(
            «items»: list[int],
            tax: float = 0.0,
        ) -> float:
            return sum(‹items›)
        items = []
        """,
    "into closures, but not where the name is shadowed": """python
        def outer(«item»):
            def inner():
                return ‹item›
            def shadow(item):
                return item
            keys = sorted(rows, key=lambda item: item.name)
            names = [item.name for item in rows]
            return ‹item›
        """,
    "a local with later assignments": """python
        total = 5
        def add(rows):
            «total» = 0
            for row in rows:
                ‹total› = ‹total› + row
            return ‹total›
        print(total)
        """,
    "a loop's variable": """python
        def add(rows):
            for key, «row» in rows:
                print(key, ‹row›)
        def other(row): ...
        """,
    "a function, except where a local hides it": """python
        def «load»(path): ...
        def main():
            return ‹load›("a"), json.load(file)
        def other():
            load = 3
            return load
        """,
    "a global that a function assigns": """python
        «count» = 0
        def bump():
            global ‹count›
            ‹count› = ‹count› + 1
        """,
    "keyword arguments in calls of the function": """python
        def scale(value, «factor»=2):
            return value * ‹factor›
        scale(1, ‹factor›=3)
        zoom(1, factor=3)
        """,
    "a method, and not another class's": """python
        class Cart:
            def «total»(self): ...
            def show(self):
                total = self.‹total›()
        class Bill:
            def total(self): ...
            def show(self):
                return self.total()
        """,
    "an attribute": """python
        class Cart:
            def __init__(self, items):
                self.«items» = items
            def size(self):
                return len(self.‹items›)
        """,
    "a TypeScript parameter": """typescript
        export function total(«items»: Item[], tax: number): number {
          const sizes = others.map((items) => items.length);
          log(`${‹items›.length} items`, { items: 1 }, cart.items);
          return sum(‹items›);
        }
        const count = (items: Item[]) => items.length;
        """,
    "a constant, in its block": """javascript
        if (ready) {
          const «size» = 1;
          use(‹size›);
        } else {
          const size = 2;
          use(size);
        }
        """,
    "an arrow function's parameter": """javascript
        const names = rows.map(«row» => ‹row›.name).filter(row => row);
        """,
    "a TypeScript method": """typescript
        class Cart {
          private «total»(): number {
            return 1;
          }
          show() {
            return this.‹total›();
          }
        }
        """,
    "JSX": """typescript
        function Row(«title»: string) {
          return <Cell title={‹title›} />;
        }
        """,
    "Go": """go
        func (c *Cart) Total(«items» []Item) int {
        \treturn len(‹items›) + len(c.items)
        }

        func Count(items []Item) int {
        \treturn len(items)
        }
        """,
    "Rust": """rust
        fn total(«items»: &[u32]) -> u32 {
            ‹items›.iter().sum()
        }
        fn count(items: &[u32]) -> usize {
            items.len()
        }
        """,
    "Java": """java
        class Cart {
            int total(List<Item> «items») {
                return ‹items›.size() + this.items.size();
            }
            int count(List<Item> items) {
                return items.size();
            }
        }
        """,
    "C, with its braces on lines of their own": """c
        int total(int count)
        {
            int «sum» = 0;
            return ‹sum› + count;
        }
        int other(int sum)
        {
            return sum;
        }
        """,
}


@pytest.mark.parametrize("case", CASES)
def test_tab_finishes_a_rename(case):
    language, _, marked = CASES[case].partition("\n")
    marked = dedent(marked)
    desk = Desk(re.sub("[«»‹›]", "", marked), language)

    desk.type(marked[: marked.index("»") + 1], "fresh")
    desk.tab()

    assert desk.text == re.sub("[«‹].*?[»›]", "fresh", marked)


def test_a_shorthand_property_keeps_its_key():
    desk = Desk("function make(size) {\n  return { size, depth };\n}\n", "javascript")
    desk.type("make(«size»", "width")
    assert desk.tab() == ["return { size: width, depth };"]


def test_the_nearest_use_comes_first():
    desk = Desk("def first():\n    return limit\n\n\n\nlimit = 1\nprint(limit)\n")
    desk.type("«limit» = 1", "most")
    assert desk.tab() == ["print(most)", "return most"]


def test_a_name_in_code_that_was_just_typed_or_pasted():
    for write in (Desk.set, lambda desk, text: desk.type("«»", text)):
        desk = Desk("")
        write(desk, "def double(x):\n    return x * 2\n")
        desk.type("(«x»)", "value")
        assert desk.tab() == ["return value * 2"]


def test_a_name_can_be_renamed_again():
    desk = Desk("def double(x):\n    return x * 2\n")
    for old, new in (("x", "value"), ("value", "number")):
        desk.type(f"(«{old}»)", new)
        assert desk.tab() == [f"return {new} * 2"]


def test_using_another_variable_is_no_rename():
    desk = Desk("def area(width, height):\n    log(width)\n    return width * height\n")
    desk.type("log(«width»)", "height")
    assert desk.tab() == []

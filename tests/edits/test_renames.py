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
    "JSX": """tsx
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
    "not the default that an outer name gives": """python
        width = 8
        def cell(«width»=width):
            return "-" * ‹width›
        """,
    "not a string's prefix, nor a library's keyword": """python
        def save(«b», mode):
            store.put(b"x", b=‹b›, note=f"{‹b›!r}")
        """,
    "a keyword of a constructor, a quoted type and __all__": """python
        __all__ = ["‹Shelf›"]
        class «Shelf»:
            def copy(self) -> "‹Shelf›":
                return ‹Shelf›()
        """,
    "a member of a typed receiver, and not of a library's object": """python
        class Shelf:
            def «load»(self): ...
        class Rack(Shelf):
            def ‹load›(self):
                super().‹load›()
        def fill(shelf: Shelf, reader):
            shelf.‹load›(), Rack().‹load›(), reader.load()
        """,
    "not the method of a base that another file has": """python
        class Shelf(Base):
            def «load»(self):
                super().load(), self.‹load›()
        """,
    "begun at a use": """python
        def mean(‹marks›):
            return sum(«marks») / len(‹marks›)
        """,
    "not text, tags or a name with a dollar": """tsx
        function Note(«title»: string) {
          const $title = wrap(‹title›);
          return <title lang={$title}>Its title is {‹title›}</title>;
        }
        """,
    "not a keyword of the same spelling": """typescript
        const «type» = 1;
        type Size = typeof ‹type›;
        """,
    "a prop, in its type and at each element": """tsx
        type Props = { ‹entry›: Entry };
        function Card({ «entry» }: Props) {
          return <b>{‹entry›.name}</b>;
        }
        const card = <Card ‹entry›={first} />;
        """,
    "a closing tag, and no other element": """tsx
        const one = <«span» id="a"><span>x</span></‹span›>;
        const two = <span id="b">y</span>;
        """,
    "a template": """vue
        <template><p :hidden="‹open›" title="open">open {{ ‹open› }}</p></template>
        <script setup>
        const «open» = ref(true)
        </script>
        """,
    "a Svelte block": """svelte
        <script>let «rows» = []</script>
        {#if ‹rows›.length}rows{/if}{#each ‹rows› as row}<b id={‹rows›[0]}>{row}</b>{/each}
        """,
    "a Go field, and a variable that is declared from its namesake": """go
        package shop
        type Till struct{ «open» bool }
        type Door struct{ open bool }
        func (t *Till) Is(d Door, open bool) *Till {
        \tif open := t.‹open›; open && d.open {
        \t\treturn &Till{‹open›: open}
        \t}
        \treturn nil
        }
        """,
    "one overload": """java
        class Till {
            void «add»(int cents) { add(cents, 1); }
            void add(int cents, int times) { ‹add›(cents); this.‹add›(2); }
        }
        """,
    "a C# field, and a loop over it": """csharp
        class Till {
            int[] «coins»;
            int Sum(int n) { foreach (var c in ‹coins›) n += c; return this.‹coins›[0]; }
            int Other(int coins) => coins;
        }
        """,
    "a Rust variable until it is shadowed, and in a format": """rust
        fn show(«text»: &str) {
            println!("{‹text›} text");
            let text = ‹text›.trim();
            use_it(text);
        }
        """,
    "a PHP property": """php
        <?php class Till {
            private $«coins»;
            function add($coins) { $this->‹coins›[] = $coins; }
        }
        """,
    "a Ruby method that has no receiver": """ruby
        class Till
          def open(key) = super(‹tidy›(key))
          def «tidy»(key) = key.tidy
        end
        """,
    "a shell variable, and not a command": """shellscript
        keep() {
          «time»=$1
          echo "${‹time›} time" $‹time›
          time ls
        }
        """,
    "a macro, but not its parameter's namesakes": """c
        #define «SIZE» 4
        int row[‹SIZE›];
        int last(void) { return ‹SIZE› - 1; }
        """,
    "Lua": """lua
        local «size» = 1
        local box = { size = ‹size› }
        """,
    "C++": """cpp
        class Till {
          int «coins»;
          Till(int coins) : ‹coins›(coins) {}
          int count() { return ‹coins› + this->‹coins›; }
        };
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

    desk.type(re.sub("[‹›]", "", marked[: marked.index("»") + 1]), "fresh")
    desk.tab()

    assert desk.text == re.sub("[«‹].*?[»›]", "fresh", marked)


def test_a_shorthand_property_keeps_its_key():
    desk = Desk("function make(size) {\n  return { size, depth };\n}\n", "javascript")
    desk.type("make(«size»", "width")
    assert desk.tab() == ["return { size: width, depth };"]


@pytest.mark.parametrize(
    ("language", "text", "place", "typed", "lines"),
    [
        ("js", "let a1 = 1;\nexport { a1 };\n", "let «a1»", "b", ["export { b as a1 };"]),
        ("js", "let { a1 } = p;\nuse(a1);\n", "{ a1«» }", ": b", ["use(b);"]),
        ("python", "from m import a1\nuse(a1)\n", "t a1«»", " as b", ["use(b)"]),
        ("python", "def f(a1):\n    use(a1)\n", "f(a1«»", ": int", []),
        ("rust", "fn f(id: u8) -> T {\n    T { id }\n}\n", "(«id»", "n", ["T { id: n }"]),
        ("js", "let w = f(0);\nlet w = f(0);\nuse(w);\n", "let «w»", "h", []),
        ("python", "x = 1\nx = f(x)\nuse(x)\n", "\n«x» = f", "y", []),
        ("c", "#define A(x) (x)\n#define B(x) (x)\n", "A(«x»", "n", []),
        ("python", "use(print, size)\nsize = 1\n", "«size»)", "len", []),
    ],
)
def test_what_is_a_rename_and_how_it_is_spelled(language, text, place, typed, lines):
    desk = Desk(text, language)
    desk.type(place, typed)
    assert desk.tab() == lines


def test_a_rename_outlasts_the_history():
    desk = Desk("function f(size) {\n" + "  use({ size });\n" * 100 + "}\n", "javascript")
    desk.type("(«size»", "width")
    assert desk.tab() == ["use({ size: width });"] * 100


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

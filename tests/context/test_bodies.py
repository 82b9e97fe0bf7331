"""A table, a struct or an interface is shown with its fields."""

import pytest

SCHEMA = """CREATE TABLE authors (
    id serial PRIMARY KEY,
    pen_name text NOT NULL
);

create table if not exists public."books" (
    id serial PRIMARY KEY,
    author_id integer NOT NULL REFERENCES authors (id),
    price_cents integer NOT NULL,
    CONSTRAINT positive CHECK (price_cents > 0)
);
ALTER TABLE books ADD COLUMN printed_on date;
"""
QUERIES = [
    "SELECT a.pen_name, SUM(b.‸) AS worth\nFROM authors a\nJOIN books b ON b.author_id = a.id\n",
    "SELECT b.‸ FROM books AS b;\n",
    "SELECT 1 FROM authors b;\n\n\nSELECT *\nFROM books b\nWHERE b.‸",
]


@pytest.mark.parametrize("query", QUERIES)
def test_an_alias_in_sql_has_the_columns_of_its_table(project, query):
    repository = project({"schema.sql": SCHEMA})
    columns = [d.name for d in repository.cursor("report.sql", query).receiver_members()]
    assert columns == ["id", "author_id", "price_cents", "printed_on"]
    assert "    price_cents integer NOT NULL,\n" in repository.text("report.sql", query)


def test_a_table_that_was_just_named_is_shown_whole(project):
    text = project({"schema.sql": SCHEMA}).text(
        "a.sql", "INSERT INTO authors (‸", budget_tokens=250
    )
    assert SCHEMA.partition("\n\n")[0] in text


@pytest.mark.parametrize(
    ("path", "record", "marked"),
    [
        (
            "a.go",
            "type Parcel struct {\n\tWeight int\n\tTo string\n}\n",
            "func f() {\n\tp := Parcel{‸",
        ),
        (
            "a.rs",
            "pub struct Parcel {\n    pub weight: u32,\n    pub to: String,\n}\n",
            "fn f() {\n    let p = Parcel {\n        ‸",
        ),
        ("a.py", "class Parcel:\n    weight: int\n    to: str\n", "p = Parcel(‸"),
        ("a.py", "class Parcel:\n    def __init__(self, weight, to):\n", "p = Parcel(‸"),
        (
            "a.ts",
            "export interface Parcel {\n  weight: number\n  to?: string\n}\n",
            "function ship(parcel: Parcel) {}\nship({ ‸",
        ),
    ],
)
def test_a_record_being_built_shows_its_fields_among_many_other_names(
    project, path, record, marked
):
    opener = {"go": "func", "rs": "pub fn", "py": "def", "ts": "export function"}[path[2:]]
    crowd = "".join(f"{opener} step_{i}(value) {{}}\n" for i in range(200))
    repository = project({path: record, f"crowd{path}": crowd})
    others = [repository.buffer(f"crowd{path}", crowd)]
    assert record in repository.text(f"b{path}", marked, open_buffers=others, budget_tokens=400)


def test_spare_budget_completes_a_block_in_any_language(project):
    recipe = "RECIPE walnut bread\n" + "".join(f"  step{i} of many\n" for i in range(9))
    assert recipe in project({"a.zork": recipe}).text("b.zork", "RECIPE walnut ‸")


def test_a_property_is_shown_as_one(project):
    box = "class Box:\n    @property\n    def volume(self):\n        return 1\n"
    text = project({"box.py": box}).text("a.py", "box = Box()\nbox.‸")
    assert "    @property\n    def volume(self):\n" in text


def test_a_long_signature_keeps_its_result_and_stays_selected(project):
    parameters = "".join(f"    option_{i}: int = 0,\n" for i in range(30))
    repository = project({"a.py": f"def open_vault(\n{parameters}) -> Vault:\n    pass\n"})
    first = repository.select("b.py", "open_vault(‸")
    assert ", ...) -> Vault:\n" in dict(first)["a.py"]
    assert repository.select("b.py", "open_vault(1, ‸") is first

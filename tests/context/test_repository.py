import gc
import random
import threading
import tracemalloc

import pytest

from rest_lsp.context import reach
from rest_lsp.context.buffer import Buffer, Edited
from rest_lsp.context.catalog import Catalog, Outline
from rest_lsp.context.ranking import word_stems
from rest_lsp.context.repository import RepositoryContext
from rest_lsp.context.source import Source
from rest_lsp.languages import language_for
from rest_lsp.models.layout import Layout

SHOP = {
    "prices.py": "def apply_discount(order, percent):\n    return order.total * percent\n",
    "mail.py": "def send_receipt(address):\n    pass\n",
    "checkout.py": "from prices import apply_discount\n\n"
    "def pay(order, coupon):\n    if coupon.valid:\n"
    "        apply_discount(order, coupon.percent)\n",
}
REFUND = "def refund(order, coupon):\n    if coupon.valid:\n        ‸"


def many_functions(count):
    return {
        f"part{i}.py": "".join(f"def step_{i}_{j}(value, other):\n    pass\n" for j in range(20))
        for i in range(count)
    }


def test_a_name_used_after_similar_code_comes_with_its_use_and_signature(project):
    snippets = project(SHOP).select("refunds.py", REFUND)
    assert "apply_discount(order, coupon.percent)" in snippets[-2].text
    assert snippets[-1].text.endswith("from prices import apply_discount\n")
    assert "def apply_discount(order, percent):" in dict(snippets)["prices.py"]


def test_a_half_typed_name_is_found_without_an_import(project):
    repository = project(SHOP | many_functions(30))
    assert "send_receipt" not in repository.text("new.py", "value = ‸")
    assert "def send_receipt(address)" in repository.text("new.py", "value = send_‸")


def test_a_name_from_an_earlier_notebook_cell_is_in_the_context(project):
    cells = ("rainfall_table = load()", "x = 1\n" * 400)
    assert "rainfall_table" in project({}).text("a.ipynb", "print(‸", earlier_cells=cells)


def test_a_definition_outside_the_window_is_offered_but_the_window_is_not_repeated(project):
    above, window = "def far_above(x): ...\n", "def in_view(y): ...\nvalue = ‸\n"
    marked = above + window + "\n" * 20 + "def far_below(z): ...\n"
    text = project({}).text("a.py", marked, visible_from=len(above))
    assert "far_above" in text
    assert "far_below" in text
    assert "in_view" not in text


def test_the_saved_copy_of_the_current_file_is_never_quoted(project):
    repository = project({"a.py": "def old_name(): ...\nvalue = old_name()\n"})
    assert repository.text("a.py", "value = old‸") == ""


def test_an_unsaved_buffer_overrides_the_disk_until_it_is_closed(project):
    repository = project(SHOP)
    unsaved = repository.buffer("mail.py", "def send_invoice(address): ...\n")
    text = repository.text("new.py", "send_‸", open_buffers=[unsaved])
    assert "send_invoice" in text
    assert "send_receipt" not in text
    text = repository.text("new.py", "send_‸")
    assert "send_receipt" in text
    assert "send_invoice" not in text


def test_changed_and_deleted_files_leave_a_kept_selection(project):
    repository = project(SHOP)
    assert "send_receipt(address)" in repository.text("new.py", "send_‸")
    repository.write({"mail.py": "def send_receipt(recipient): ...\n"})
    assert "send_receipt(recipient)" in repository.text("new.py", "send_‸")
    repository.write({"mail.py": None})
    assert "send_receipt" not in repository.text("new.py", "send_‸")


def test_a_recent_edit_elsewhere_is_shown(project):
    repository = project({"notes.sql": "select 1;\n" * 30})
    assert "freshly" not in repository.text("new.py", "‸")
    edited = repository.buffer("notes.sql", "select 1;\n" * 20 + "select freshly;\n")
    assert "freshly" not in repository.text("new.py", "‸", open_buffers=[edited])
    place = Edited(1, edited.uri, edited.text.index("freshly"))
    assert "select freshly;" in repository.text(
        "new.py", "‸", open_buffers=[edited], edited=[place]
    )


@pytest.mark.parametrize(
    ("path", "extra", "allowed"),
    [
        ("fresh.py", "", True),
        (".env", "", False),
        ("ignored/keys.py", "", False),
        ("../other_project/keys.py", "", False),
        ("keys.py", "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEow" * 12 + "\n", False),
    ],
)
def test_private_and_foreign_buffers_stay_out(project, path, extra, allowed):
    repository = project({".gitignore": "ignored/\n"})
    file = (repository.root / path).resolve()
    other = Buffer(file.as_uri(), file, "python", f"TOKEN_VALUE = 'hunter2'\n{extra}")
    edited = [Edited(1, other.uri, 0)]
    text = repository.text("new.py", "x = TOKEN_‸", open_buffers=[other], edited=edited)
    assert ("TOKEN_VALUE" in text) == allowed


def test_without_a_workspace_only_open_files_of_the_same_folder_count(tmp_path, tokenizer):
    def buffer(path, text):
        return Buffer((tmp_path / path).as_uri(), tmp_path / path, "python", text)

    others = [buffer("b.py", "def load_near(): ..."), buffer("far/c.py", "def load_far(): ...")]
    snippets = (
        RepositoryContext(None, tokenizer)
        .select(buffer("a.py", "load_"), 5, open_buffers=others, budget_tokens=300)
        .snippets
    )
    assert "load_near" in str(snippets)
    assert "load_far" not in str(snippets)


def test_the_selection_holds_while_a_line_is_typed_and_after_enter(project):
    repository = project(SHOP | many_functions(10))
    first = repository.select("refunds.py", REFUND)
    typed = "total = apply_discount(order, coupon.percent) + 1\n        return total"
    for end in range(len(typed) + 1):
        assert repository.select("refunds.py", REFUND.replace("‸", typed[:end] + "‸")) == first


def test_the_selection_survives_a_visit_to_another_file(project):
    repository = project(SHOP)
    first = repository.select("refunds.py", REFUND)
    repository.select("mail.py", SHOP["mail.py"] + "‸")
    assert repository.select("refunds.py", REFUND.replace("‸", "x = 1‸")) == first


@pytest.mark.parametrize("budget", [0, 1, 12, 40, 150, 512])
def test_the_budget_covers_snippets_and_their_headers(project, tokenizer, budget):
    marked = "import part1, part2, part3, part4, part5\n" + REFUND
    snippets = project(SHOP | many_functions(6)).select("refunds.py", marked, budget_tokens=budget)
    layout = Layout.left_to_right(tokenizer, ())
    own_header = len(tokenizer.encode("# \n")) if snippets else 0
    used = len(layout.build([], [], files=snippets)) - own_header
    assert (0.7 * budget if budget > 100 else 0) <= used <= budget


def test_any_text_and_any_cursor_give_an_answer(project):
    repository, rng = project(SHOP), random.Random(0)
    pieces = ["\n", "    ", "(", ")", ".", '"""', "/*", "class ", "def ", "import ", "{", "} "]
    pieces += ["order", "é東", "\f", "\u2028", "self", "::", "typedef struct", ";", "9", "a" * 500]
    for _ in range(300):
        text = "".join(rng.choices(pieces, k=rng.randrange(40)))
        cut = rng.randint(0, len(text))
        path = "a." + rng.choice(["py", "ts", "go", "rs", "java", "c", "zork"])
        marked = f"{text[:cut]}‸{text[cut:]}"
        snippets = repository.select(path, marked, visible_from=rng.randint(0, cut))
        assert all(snippet.text.endswith("\n") for snippet in snippets)


def test_a_huge_buffer_still_gets_context(project):
    marked = "x = 1\n" * 100_000 + "send_‸\n" + "y" * 500_000
    assert "send_receipt" in project(SHOP).text("a.py", marked, visible_from=599_000)


def test_a_catalog_that_was_edited_equals_one_built_afresh():
    rng, edited, files = random.Random(0), Catalog(), {}
    for _ in range(300):
        path, (a, b, c) = f"m{rng.randrange(8)}.py", rng.choices(range(12), k=3)
        text = f"class Kind{a}:\n    def act{b}(self): word{c}\n    def act{c}(self): ...\n"
        files[path] = (
            None
            if rng.random() < 0.3
            else Outline.of(Source(path, text, language_for(None, "python")))
        )
        edited.put(path, files[path])
        fresh = Catalog()
        for known, entry in files.items():
            fresh.put(known, entry)
        for table in ("entries", "definitions", "by_owner", "by_module", "by_initials"):
            assert getattr(edited, table) == getattr(fresh, table)
        query = {f"word{c}": 1.0, f"Kind{b}": 0.5}
        assert edited.search(query, 8) == fresh.search(query, 8)


def test_memory_stays_flat_over_edits(project):
    repository = project(SHOP)

    def held_after(rounds):
        for i in rounds:
            text = "".join(f"def made_{i}_{j}(): ...\n" for j in range(30))
            other = repository.buffer(f"other{i}.py", text)
            edited = [Edited(i, other.uri, 0)]
            repository.select(f"new{i}.py", "made_‸", open_buffers=[other], edited=edited)
        # Caches of a fixed size take longer than this test to fill.
        repository.context._count_tokens.cache_clear()
        for cached in (word_stems, reach.is_test):
            cached.cache_clear()
        repository.selections.clear()
        gc.collect()
        # Python's table of interned strings is one block, made anew whenever it happens to fill.
        sizes = sorted(trace.size for trace in tracemalloc.take_snapshot().traces)
        return sum(sizes[:-1])

    tracemalloc.start()
    try:
        early, late = held_after(range(40)), held_after(range(40, 200))
    finally:
        tracemalloc.stop()
    assert late - early < 100_000


def test_selecting_while_the_index_changes_on_another_thread(project):
    repository = project(SHOP)
    versions = [{"mail.py": f"def send_{'x' * i}(): ...\n"} for i in range(1, 10)]
    writer = threading.Thread(target=lambda: [repository.write(files) for files in versions])
    writer.start()
    while writer.is_alive():
        repository.select("new.py", "send_‸")
    assert "send_xxxxxxxxx()" in repository.text("new.py", "send_‸")

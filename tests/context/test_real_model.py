"""What the context is for: a real model writes a name that only another file holds."""

import pytest

from rest_lsp.completion import Request
from rest_lsp.completion.completer import Completer
from rest_lsp.engine.load import load_engine
from rest_lsp.models.resolve import open_model
from rest_lsp.settings import Settings
from tests.completion.scripted import finish
from tests.context.project import Project
from tests.context.test_bodies import QUERIES, SCHEMA
from tests.context.test_libraries import CLIENT, CLIENT_TS, USE, USE_TS, npm, venv


@pytest.fixture(scope="module")
def loaded(smollm):
    settings = Settings(model=smollm, device="cpu", threads=1)
    model = open_model(settings)
    engine = load_engine(model, settings)
    yield model, engine
    engine.close()


@pytest.mark.parametrize(
    ("files", "path", "marked", "expected"),
    [
        (venv({"acme.py": CLIENT}), "a.py", USE.replace("‸", "fet‸"), "ch_invoice_batch"),
        (npm({"index.d.ts": CLIENT_TS}), "a.ts", USE_TS.replace("‸", "fet‸"), "chInvoiceBatch"),
        ({"schema.sql": SCHEMA}, "report.sql", QUERIES[0], "price_cents"),
    ],
    ids=["virtual environment", "node_modules", "schema"],
)
def test_the_name_is_suggested(loaded, tmp_path, files, path, marked, expected):
    project = Project(tmp_path, loaded[0].tokenizer, files)
    completer = Completer(*loaded, index=project.index, context=project.context)
    request = Request(project.buffer(path, marked.replace("‸", "")), marked.index("‸"))
    result = finish(completer.complete(request, Settings(time_budget_ms=0, max_tokens=24)))
    assert result.suggestions[0].text.startswith(expected)

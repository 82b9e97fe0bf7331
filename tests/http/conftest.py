import pytest

from rest_lsp.bench.support.http_service import http_service
from tests.support.service import editors, scripted  # noqa: F401


@pytest.fixture
def served(scripted):  # noqa: F811
    scripted.script = {"total = sum(": "prices) + tax\n", "Once upon": " a time. The end.\n"}
    with http_service() as service:
        yield service

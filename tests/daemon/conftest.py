from tests.support.hub import hub  # noqa: F401
from tests.support.service import editors, scripted  # noqa: F401

from tests.support.service import editors, scripted  # noqa: F401

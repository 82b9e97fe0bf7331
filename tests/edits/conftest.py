from tests.context.conftest import project, tokenizer  # noqa: F401

PYTHON ?= python3
BIN := .venv/bin
DEMO_MODEL ?= HuggingFaceTB/SmolLM2-135M
# A file's tests share costly fixtures, so each file stays in one process.
PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
PYTEST := $(BIN)/pytest $(PARALLEL)
WINDOWS_TESTS ?= tests/datastore tests/indexing tests/daemon tests/lsp

# The tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lint gpu-check windows-check arm-check

demo: .venv/installed
	REST_LSP_MODEL=$(DEMO_MODEL) $(BIN)/python docs/demo.py

test: .venv/installed-dev
	$(PYTEST)

quick: .venv/installed-dev
	$(PYTEST) -m 'not slow' --exitfirst

gpu-check: .venv/installed-dev
	$(BIN)/python -m tests.gpu_check

windows-check: .venv/installed-dev
	.ci/emulated-python windows -m pytest $(PARALLEL) -m 'not posix' $(WINDOWS_TESTS)

# Under QEMU, where compiling the whole pass would take many minutes more.
arm-check: .venv/installed-dev
	.ci/emulated-python arm -m pytest --timeout 3000 tests/engine/test_tiles.py

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml .ci/constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint .ci/constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml .ci/constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint .ci/constraints.txt --editable '.[dev]'
	touch $@ .venv/installed

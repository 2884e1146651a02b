PYTHON ?= python3
BIN := .venv/bin
UV_VERSION := 0.14.0
LOCK := $(BIN)/uv pip compile -q pyproject.toml --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo test test-floors lint benchmark lock

demo: .venv/installed
	mkdir -p build
	$(BIN)/rarebird demo --no-browser --report build/demo.html

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

# The oldest release of each dependency that pyproject.toml allows, with a kernel cache of its own.
test-floors: $(BIN)/uv
	$(BIN)/uv venv -q --clear --python $(BIN)/python build/floors
	$(BIN)/uv pip install -q --python build/floors --resolution lowest-direct -e .
	$(BIN)/uv pip install -q --python build/floors -c requirements.lock httpx hypothesis pytest
	NUMBA_CACHE_DIR=build/floors/kernels build/floors/bin/pytest -q \
		tests/test_install.py tests/core/test_kernels.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed
	$(BIN)/uv pip install -q --python $(BIN)/python -c requirements.lock --group peers
	$(BIN)/python -m benchmarks $(ARGS)

lock: $(BIN)/uv
	$(LOCK) --extra cluster --group dev -o requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv==$(UV_VERSION)

.venv/installed: requirements.lock pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@

PYTHON ?= python3
BIN := .venv/bin
UV_VERSION := 0.14.0
LOCK := $(BIN)/uv pip compile -q pyproject.toml --universal --python-version 3.11 --no-header --no-annotate

.PHONY: demo test lint benchmark lock

demo: .venv/installed
	mkdir -p build
	$(BIN)/rarebird detect examples/orders.csv --report build/demo.html

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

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

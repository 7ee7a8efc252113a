PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[run,dev]"
	$(BIN)/python -m compileall -q src
	touch $@

demo: install
	$(BIN)/callframe show examples/frames/checksum.c
	@echo
	@echo "The next file has a bug, so check exits with status 1:"
	$(BIN)/callframe check examples/bugs/lost_register.s; test $$? -eq 1

test: install
	$(BIN)/python -m pytest -n auto

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs reference pictures

demo: .venv/has-skysift
	$(BIN)/skysift demo --overwrite

test: .venv/has-test
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-dev
	$(BIN)/mkdocs build --strict

reference: .venv/has-skysift
	$(BIN)/python -m scripts.generate_reference

pictures: .venv/has-test
	$(BIN)/python -m scripts.generate_pictures

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("skysift needs Python 3.15 or later: name one, as in make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/has-skysift: pyproject.toml | $(BIN)/pip
	@echo Installing skysift and its dependencies into .venv. This happens once.
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@

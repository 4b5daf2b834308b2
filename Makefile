# Needs only Python 3.11 or later, and make. Each target sets up $(VENV) if it must.
PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?= -n auto --maxprocesses 8 --dist loadfile --durations 10

BIN := $(VENV)/bin

.PHONY: demo test lint install

demo: $(VENV)/.has-package
	$(BIN)/irt-ensemble demo

test: $(VENV)/.has-tools
	$(BIN)/python -m pytest $(PYTEST_ARGS)

lint: $(VENV)/.has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/.has-tools

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.has-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@ $(VENV)/.has-package

# Needs only Python 3.11 or later, and make. Each target sets up $(VENV) if it must.
PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?= -n auto --maxprocesses 8 --dist worksteal --durations 20

BIN := $(VENV)/bin
FLOORS := .venv-floors

.PHONY: demo test test-quick test-stack test-floors lint docs install install-docs install-floors

demo: $(VENV)/.has-package
	$(BIN)/irt-ensemble demo

test: $(VENV)/.has-tools
	$(BIN)/python -m pytest $(PYTEST_ARGS)

test-quick: $(VENV)/.has-tools
	$(BIN)/python -m pytest -m "not slow" $(PYTEST_ARGS)

# What touches PyMC or ArviZ, or differs with scikit-learn's version; see conftest.py.
# For the other stack: make test-stack PYTHON=python3.12 VENV=.venv-other
test-stack: $(VENV)/.has-tools
	$(BIN)/python -m pytest -m other_stack $(PYTEST_ARGS)

# A smaller set on the oldest libraries that pyproject.toml allows. Needs Python 3.11.
# Two versions of numba would overwrite each other's cache.
test-floors: $(FLOORS)/.has-floors
	NUMBA_CACHE_DIR="$(CURDIR)/$(FLOORS)/numba" $(FLOORS)/bin/python -m pytest -m floors $(PYTEST_ARGS)

# Any warning fails the build. It starts afresh, or a second run would not repeat them.
docs: $(VENV)/.has-docs
	rm -rf build/docs docs/reference
	$(BIN)/python -m sphinx --quiet --fail-on-warning --conf-dir docs --doctree-dir build/docs/cache . build/docs/html
	@echo "Open build/docs/html/index.html"

lint: $(VENV)/.has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/.has-tools
install-docs: $(VENV)/.has-docs
install-floors: $(FLOORS)/.has-floors

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; try make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.has-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@ $(VENV)/.has-package

$(VENV)/.has-docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[docs]"
	touch $@ $(VENV)/.has-package

$(FLOORS)/.has-floors: pyproject.toml .ci/floors.py
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/python .ci/floors.py > $(FLOORS)/floors.txt
	$(FLOORS)/bin/python -m pip install --quiet --constraint $(FLOORS)/floors.txt --editable ".[test]"
	touch $@

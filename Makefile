PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The checkers need the folders as they are installed: all inside one package.
TREE ?= build/tree
FOLDERS := deployments engine expectations flows sketches tasks

.PHONY: demo test lint types imports tree install clean

demo: install
	$(BIN)/python examples/demo.py build/demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: tree
	cd $(TREE) && $(abspath $(BIN))/mypy --config-file $(CURDIR)/pyproject.toml -p sketchfill

imports: tree
	cd $(TREE) && $(abspath $(BIN))/lint-imports $(CURDIR)/pyproject.toml --no-cache --no-logo

tree: install
	@rm -rf $(TREE)/sketchfill && mkdir -p $(TREE)
	@cp -Rp api $(TREE)/sketchfill && cp -Rp $(FOLDERS) $(TREE)/sketchfill

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@

clean:
	rm -rf $(VENV) build

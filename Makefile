PYTHON ?= python3
BIN := .venv/bin
QUESTION ?= Across orders and their items, what is the number of orders and the total quantity?

.PHONY: install demo checkup test test-engines lint

install: .venv/.installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.installed

.demo/shop.sqlite: evals/shop.py | .venv/.installed
	$(BIN)/python -m evals.shop $@

checkup: .venv/.installed .demo/shop.sqlite
	$(BIN)/dbsleuth checkup .demo/shop.sqlite

# With no model configured, the local one answers.
demo: .venv/.installed .demo/shop.sqlite
	$(BIN)/dbsleuth ask .demo/shop.sqlite "$(QUESTION)" --workflow investigation \
		$$($(BIN)/python -c "from runtime.configuration import load_settings as s; print('' if s().llm.configured else '--local')")

test: .venv/.installed-dev
	tests/support/install-programs
	$(BIN)/python -m pytest -m 'not heavy' -n 2 --dist loadfile --durations 10

# Two runs, so that only one Java server is up at a time.
test-engines: .venv/.installed-dev
	$(BIN)/python -m pip install --quiet --editable '.[dev-engines]'
	tests/support/install-programs engines
	$(BIN)/python -m pytest -m heavy -k 'not trino'
	$(BIN)/python -m pytest -m heavy -k trino

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

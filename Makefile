PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: report test test-browser lab bench

report: .venv/run.stamp
	$(BIN)/evalkit demo

test: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Needs Chromium on the PATH, or its path in CHROMIUM.
test-browser: .venv/dev.stamp
	$(BIN)/pytest -m browser

lab: .venv/dev.stamp
	$(BIN)/jupyter lab notebooks/01_ground_truth.ipynb --notebook-dir . $(LAB_OPTIONS)

bench: .venv/run.stamp
	status=0; for name in speed convert validity; do $(BIN)/python benchmarks/$$name.py || status=1; done; exit $$status

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/dev.stamp: .venv/run.stamp
	$(INSTALL) '.[lab,dev]'
	touch $@

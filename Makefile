PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: report test test-browser test-versions lab bench

report: .venv/run.stamp
	$(BIN)/evalkit demo

test: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/$(PYTEST) $(TESTS)

# Needs pdftotext (from Poppler), and Chromium on the PATH or its path in CHROMIUM.
test-browser: .venv/dev.stamp
	$(BIN)/pytest -m browser

# The tests, in new environments with the lowest library versions that pyproject.toml allows, and with the newest.
# Naming pyproject.toml makes its libraries direct requirements, which are the ones that uv lowers.
# The tools for testing come second, so that they are not lowered.
test-versions: .venv/bench.stamp
	set -e; for versions in lowest-direct highest; do \
		venv=.venv/versions/$$versions; install="$(BIN)/uv pip install --python $$venv"; \
		$(BIN)/uv venv --quiet --clear --python $(BIN)/python $$venv; \
		$$install --resolution $$versions --requirements pyproject.toml; \
		$$install --quiet --editable '.[dev]'; \
		PATH="$(CURDIR)/$$venv/bin:$$PATH" $$venv/bin/$(PYTEST) $(TESTS); \
	done

# The terminal must find evalkit. Naming its shell keeps it from being a login shell, which would reset the PATH.
lab: .venv/dev.stamp
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab notebooks/01_ground_truth.ipynb --notebook-dir . \
		--ServerApp.terminado_settings="shell_command=['$${SHELL:-sh}']" $(LAB_OPTIONS)

bench: .venv/bench.stamp
	status=0; for name in speed convert validity validity_errors; do $(BIN)/python benchmarks/$$name.py || status=1; done; exit $$status

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/dev.stamp: .venv/run.stamp
	$(INSTALL) '.[lab,dev]'
	touch $@

.venv/bench.stamp: .venv/run.stamp
	$(INSTALL) '.[bench]'
	touch $@

# Each target sets up what it needs in .venv, from the versions in constraints.txt.

RECENT = -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for python in python3 python3.11 python3.12 python3.13 python3.14 python; do \
	$$python $(RECENT) 2>/dev/null && echo $$python && break; done)
BIN = .venv/bin
UV = $(BIN)/python -m uv

# uv is quicker, but only pip follows pip's settings, such as a mirror.
install = $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt -e $(1) \
	|| $(BIN)/python -m pip install --quiet -c constraints.txt -e $(1)

.PHONY: reports lab test lint docs benchmarks outputs pins

reports: .venv/.runtime  ## The four reports on the example data, in reports/
	$(BIN)/workbench report all

lab: .venv/.runtime  ## JupyterLab, in this folder
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m jupyterlab $(ARGS)

test: .venv/.dev  ## The tests and every notebook
	$(BIN)/python -m pytest --nbval-lax --nbval-current-env -n 2 --dist loadfile $(ARGS)

lint: .venv/.dev  ## Style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev  ## The manual, in site/
	$(BIN)/zensical build --strict

benchmarks: .venv/.dev  ## Speed and memory, beside the peers
	$(BIN)/python -m benchmarks $(ARGS)

outputs: .venv/.dev  ## Renew the printed numbers that the notebooks are tested against
	$(BIN)/python tests/refresh_notebooks.py $(ARGS)

pins: .venv/.created  ## Follow pyproject.toml in constraints.txt; ARGS=--upgrade takes the newest
	$(UV) pip compile pyproject.toml --all-extras --universal --python-version 3.11 --quiet \
		--no-header --no-annotate --output-file constraints.txt $(ARGS)

.venv/.created:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later is needed: make PYTHON=/its/path"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv==0.14.0
	@touch $@

.venv/.runtime: pyproject.toml constraints.txt .venv/.created
	@echo "Installing the workbench in .venv"
	@$(call install,.)
	@touch $@

.venv/.dev: pyproject.toml constraints.txt .venv/.created
	@echo "Installing the workbench and its development tools in .venv"
	@$(call install,'.[dev]')
	@touch $@ .venv/.runtime

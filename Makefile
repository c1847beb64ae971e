PYTHON ?= python3
EXTRAS ?= ask,semantic
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt --editable
# For all that tests need, uv takes ten seconds and pip ninety.
UV_INSTALL := $(BIN)/python -m uv pip install --quiet --system-certs

# What is installed for tests is compiled as it is imported, and most of it never is.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run extras test lint docs

run: .venv/installed
	$(BIN)/workbench $(ARGS)

extras: .venv/installed
	$(INSTALL) '.[$(EXTRAS)]' --quiet

# Three workers keep two cores busy, as tests also wait. NumPy's spare threads would spin in each new process.
test: export OPENBLAS_NUM_THREADS = 1
test:
	$(MAKE) --jobs --silent .venv/installed-dev .venv/hermes-agent .venv/spark
	$(BIN)/python -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/installed
	$(BIN)/python -m workbench.tables.schema > docs/tables.md

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Workbench needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed-uv: | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --disable-pip-version-check --quiet --constraint constraints.txt uv
	touch $@

# Tests have Hermes itself load our plugin, and read a store that Workbench has changed. It pins its own dependencies.
.venv/hermes-agent: | .venv/installed-uv
	$(UV_INSTALL) --target $@ hermes-agent==0.19.0

# A Spark Connect server and the client, for tests. They lie apart, as the client brings pandas, which slows DuckDB's start.
.venv/spark: | .venv/installed-uv
	$(UV_INSTALL) --target $@ --constraint constraints.txt pysail pyspark-client

.venv/installed: pyproject.toml constraints.txt | .venv/pyvenv.cfg
	@echo "Installing into .venv. This takes a minute or two, once."
	$(INSTALL) . --quiet
	$(BIN)/python -m compileall -q workbench
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | .venv/installed-uv
	$(UV_INSTALL) --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/installed

.venv/installed-lint: .venv/installed-dev
	$(UV_INSTALL) --constraint constraints.txt --editable '.[lint]'
	touch $@

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --maxschedchunk 1

.PHONY: demo test test-long test-clients lint bench

demo: .venv/installed
	$(BIN)/mpiexec -n 2 $(BIN)/engpar-mesh inspect meshes/two_part.vtu --parts part --lists
	$(BIN)/mpiexec -n 2 $(BIN)/engpar-mesh partition meshes/cylinder.vtu -k 8 \
		--cell-weights triangle=1,quad=2

test: .venv/installed
	$(PYTEST) -m 'not long'

test-long: .venv/installed
	$(PYTEST) -m long

# Other people's programs, run against ours. A test whose program is missing says how to install it.
test-clients: .venv/installed
	$(BIN)/python -m pytest tests/clients

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# `make bench ONLY=construction` runs one module of tests/benchmarks.
bench: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	cd tests && $(BIN)/python -m benchmarks $(ONLY)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[mpich,plot,formats,dev]'
	touch $@

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --maxschedchunk 1

.PHONY: demo test test-long test-clients lint bench kernels

demo: kernels
	$(BIN)/mpiexec -n 2 $(BIN)/engpar-mesh inspect meshes/two_part.vtu --parts part --lists
	$(BIN)/mpiexec -n 2 $(BIN)/engpar-mesh partition meshes/cylinder.vtu -k 8 \
		--cell-weights triangle=1,quad=2

test: kernels
	$(PYTEST) -m 'not long'

test-long: kernels
	$(PYTEST) -m long

# Other people's programs, run against ours. A test whose program is missing says how to install it.
test-clients: kernels
	$(BIN)/python -m pytest tests/clients

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# `make bench ONLY=construction` runs one module of tests/benchmarks.
bench: kernels
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	cd tests && $(BIN)/python -m benchmarks $(ONLY)

# After an edit or a pull, so that no test compiles. Without a C compiler, numba does as it goes.
kernels: .venv/installed
	if command -v $(firstword $(CC)) >/dev/null; then $(BIN)/python -m engpar_mesh.kernels.building; fi

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[mpich,plot,formats,dev]'
	touch $@

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
FRAMEWORKS := .venv/.frameworks

UV := $(BIN)/uv
ENDS := $(CURDIR)/.venv/bounds
TESTS ?= tests
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.13

.PHONY: demo test frameworks lint bounds oldest newest

# Set everything up, then check, compile and train the water model.
demo: $(INSTALLED)
	$(BIN)/eqc check water
	$(BIN)/eqc compile water --backend qiskit
	$(BIN)/eqc train water

test: $(INSTALLED)
	$(BIN)/pytest -q -n auto --dist loadfile

# The Torch and Flax layers. Those libraries are large, so only this target installs them.
frameworks: $(FRAMEWORKS)
	$(BIN)/pytest -q -n auto --dist loadfile tests/frameworks

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Test both ends of the ranges in pyproject.toml, each in an environment of its own.
bounds: oldest newest

oldest: $(INSTALLED)
	$(UV) venv --quiet --clear --python $(OLDEST_PYTHON) $(ENDS)/$@
	$(UV) pip install --quiet --python $(ENDS)/$@ --resolution lowest-direct --editable '.[all]'
	$(UV) pip install --quiet --python $(ENDS)/$@ --editable '.[test]'
	NUMBA_CACHE_DIR=$(ENDS)/$@/kernels $(ENDS)/$@/bin/pytest -q $(TESTS)

# The pennylane extra would hold JAX back, so PennyLane comes without it, and is not tested under jax.jit.
newest: $(INSTALLED)
	$(UV) venv --quiet --clear --python $(NEWEST_PYTHON) $(ENDS)/$@
	$(UV) pip install --quiet --python $(ENDS)/$@ --editable '.[test,dask,cirq,qiskit,qasm3]' pennylane
	NUMBA_CACHE_DIR=$(ENDS)/$@/kernels $(ENDS)/$@/bin/pytest -q -m 'not jitted_qnode' $(TESTS)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

$(FRAMEWORKS): $(INSTALLED)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[torch,flax]'
	touch $@

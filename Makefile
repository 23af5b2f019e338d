PYTHON ?= python3
PLATFORM ?= cuda
COMMA := ,
BIN := .venv/bin
INSTALLED := .venv/.installed
FRAMEWORKS := .venv/.frameworks
DEVICE := .venv/.device-$(PLATFORM)

UV := $(BIN)/uv
ENDS := $(CURDIR)/.venv/bounds
TESTS ?= tests
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.13
CONFORMANCE ?= tests/engine

# Without bytecode, every process that a test starts would compile JAX and the SDKs from source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test frameworks gpu lint bounds oldest newest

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

# The engine's tests and then the benchmarks on a GPU, into build/gpu.md. PLATFORM=cpu rehearses it.
gpu: export JAX_PLATFORMS := $(PLATFORM)$(if $(filter-out cpu,$(PLATFORM)),$(COMMA)cpu)
gpu: export XLA_PYTHON_CLIENT_PREALLOCATE := false
gpu: $(DEVICE)
	$(BIN)/python -c "import jax; print(jax.devices('$(PLATFORM)'))"
	$(BIN)/pytest -q $(CONFORMANCE)
	$(BIN)/python -m benchmarks.device $(if $(filter cpu,$(PLATFORM)),--batch 8 --qubits 6)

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

# Not the `benchmarks` extra: its Torch would bring CUDA libraries of its own, beside those that JAX needs.
$(DEVICE): $(INSTALLED)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt 'jax[$(PLATFORM)]' qulacs tensorcircuit-ng
	touch $@

$(FRAMEWORKS): $(INSTALLED)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[torch,flax]'
	touch $@

PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint

# Set everything up, then check, compile and train the water model.
demo: $(INSTALLED)
	$(BIN)/eqc check water
	$(BIN)/eqc compile water --backend qiskit
	$(BIN)/eqc train water

test: $(INSTALLED)
	$(BIN)/pytest -q -n auto --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@

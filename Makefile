PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint bench

demo: .venv-demo/ready
	.venv-demo/$(BIN)/briskfit demo

# Kernels check no bounds in use, so the tests turn the checks on.
test: .venv-test/ready
	NUMBA_BOUNDSCHECK=1 .venv-test/$(BIN)/python -m pytest -q -n auto --dist loadgroup $(ARGS)

lint: .venv-test/ready
	.venv-test/$(BIN)/ruff check .
	.venv-test/$(BIN)/ruff format --check .
	.venv-test/$(BIN)/mypy
	.venv-test/$(BIN)/lint-imports

bench: .venv-bench/ready
	.venv-bench/$(BIN)/python -m benchmarks $(ARGS)

extras-test := [test,lint]
extras-bench := [bench]

.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/$(BIN)/python -m pip install --quiet --editable ".$(extras-$*)"
	touch $@

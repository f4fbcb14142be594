PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-newest lint docs bench conformance installs

demo: .venv-demo/ready
	.venv-demo/$(BIN)/briskfit demo

# Kernels check no bounds in use, so the tests turn the checks on.
test: .venv-test/ready
	NUMBA_BOUNDSCHECK=1 .venv-test/$(BIN)/python -m pytest -q -n auto --dist loadgroup $(ARGS)

# The newest supported Python, which gets the newest scikit-learn.
test-newest: PYTHON := python3.13
test-newest: .venv-newest/ready
	.venv-newest/$(BIN)/python -m pytest -q -n auto --dist loadgroup $(ARGS)

# The list of expected failures is for scikit-learn 1.9's tests.
conformance: .venv-conformance/ready
	.venv-conformance/$(BIN)/python -m pip install --quiet "scikit-learn==1.9.*"
	.venv-conformance/$(BIN)/python -m conformance $(ARGS)

# The demo, from a wheel and from the last commit, each in an empty environment outside the checkout.
installs:
	set -e; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; cd "$$folder"; \
	unset PYTHONPATH; export NUMBA_CACHE_DIR="$$folder/kernels"; \
	$(PYTHON) -m pip wheel --quiet --no-deps "$(CURDIR)"; \
	for source in "$$folder"/*.whl "git+file://$(CURDIR)"; do \
		mkdir user; cd user; \
		$(PYTHON) -m venv env; \
		env/$(BIN)/python -m pip install --quiet "$$source"; \
		env/$(BIN)/briskfit demo; \
		cd ..; rm -rf user; \
	done

lint: .venv-test/ready
	.venv-test/$(BIN)/ruff check .
	.venv-test/$(BIN)/ruff format --check .
	.venv-test/$(BIN)/mypy
	.venv-test/$(BIN)/lint-imports

docs: .venv-test/ready
	.venv-test/$(BIN)/mkdocs build --strict

bench: .venv-bench/ready
	.venv-bench/$(BIN)/python -m benchmarks $(ARGS)

extras-test := [test,lint,docs]
extras-newest := [test]
extras-conformance := [test]
extras-bench := [bench]

.venv-%/ready: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/$(BIN)/python -m pip install --quiet --editable ".$(extras-$*)"
	touch $@

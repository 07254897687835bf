PYTHON ?= python3
VENV ?= .venv
PIP = $(VENV)/bin/python -m pip install --quiet
# The pins were resolved for Python 3.11; other versions take what the declared ranges allow.
PINS = $(shell $(PYTHON) -c 'import sys; print("-c constraints.txt" * (sys.version_info[:2] == (3, 11)))')

.PHONY: demo test test-bounds lint benchmark

demo: $(VENV)/.package
	$(VENV)/bin/python examples/demo.py

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest -n 2 --dist worksteal

# Kernels index without checks. This compiles them anew with checks, for the tests that feed them odd input.
test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(VENV)/bin/python -m pytest -n 2 --dist loadfile -k "not real_dev and not too_soon and not other_processors" \
		tests/numeric tests/text tests/features tests/ner tests/nn/test_modules.py tests/classify/test_window.py tests/vectors/test_static.py

lint: $(VENV)/.test $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

benchmark: $(VENV)/.benchmark
	$(VENV)/bin/python -m benchmarks $(ARGS)

$(VENV)/.package: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) $(PINS) -e .
	touch $@

$(VENV)/.%: $(VENV)/.package
	$(PIP) $(PINS) -e ".[$*]"
	touch $@

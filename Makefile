PYTHON ?= python3
VENV ?= .venv
PIP = $(VENV)/bin/python -m pip install --quiet -c constraints.txt

.PHONY: demo test test-bounds test-gensim lint benchmark

demo: $(VENV)/.package
	$(VENV)/bin/python examples/demo.py

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest -n 2 --dist worksteal

# Kernels index without checks. This compiles them anew with checks, for the tests that feed them odd input.
test-bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(VENV)/bin/python -m pytest -n 2 --dist loadfile -k "not real_dev and not too_soon and not other_processors" \
		tests/numeric tests/text tests/features tests/ner tests/nn/test_modules.py tests/classify/test_window.py tests/vectors/test_static.py

# gensim has no build after Python 3.13, so later ones skip these tests. Give this a PYTHON and a VENV of its own.
test-gensim: $(VENV)/.test
	$(VENV)/bin/python -c "import gensim"
	$(VENV)/bin/python -m pytest -n 2 --dist worksteal \
		-k "mean or word2vec or w2v or jospon or gensim or test_formats or test_static or sentiment.md or search_and_reload"

lint: $(VENV)/.test $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

benchmark: $(VENV)/.benchmark
	$(VENV)/bin/python -m benchmarks $(ARGS)

$(VENV)/.package: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) -e .
	touch $@

$(VENV)/.%: $(VENV)/.package
	$(PIP) -e ".[$*]"
	touch $@

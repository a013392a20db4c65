PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Many tests wait on real time, so even two cores keep three workers busy.
PYTEST := $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder
SLOW := browser or cluster or slow

.PHONY: demo test test-slow lint
.PRECIOUS: $(VENV)/with-%

demo: $(VENV)/with-demo
	$(BIN)/streamrec demo

test: $(VENV)/with-test
	$(PYTEST) -m "not ($(SLOW))"

test-slow: $(VENV)/with-test
	$(PYTEST) -m "$(SLOW)"

lint: $(VENV)/with-lint $(VENV)/with-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "streamrec needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@

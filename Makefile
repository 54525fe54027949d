PYTHON ?= python3
BIN := .venv/bin
DEMO_MODEL ?= HuggingFaceTB/SmolVLM-256M-Instruct

.PHONY: install demo test lint

install: .venv/installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install $(PIP_FLAGS) -e ".[app]"
	touch $@

.venv/installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install $(PIP_FLAGS) -e ".[app,dev]"
	touch .venv/installed $@

demo: .venv/installed
	$(BIN)/confprobench run --model $(DEMO_MODEL) --limit 8 --max-image-size 512

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

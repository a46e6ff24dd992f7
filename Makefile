PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install demo serve test lint format bench up constraints

install: .venv/installed  ## Build .venv, with the Box2D and MuJoCo extras

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("reinforced needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[server,box2d,mujoco]'
	touch $@

.venv/dev: .venv/installed
	$(PIP) --editable '.[dev]'
	touch $@

.venv/peers: .venv/installed
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement bench/peers/requirements.txt
	touch $@

demo: install  ## Train CartPole through HTTP, and save the policy in demo/
	$(BIN)/python examples/demo.py

serve: install  ## Run the embedded service
	$(BIN)/reinforced serve

test: lint  ## Lint, type-check and test
	$(BIN)/pytest

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev  ## Format, and rewrite the page that is made from the spec
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/python -m docs.reference > docs/spec.md

bench: .venv/dev .venv/peers  ## Time the service beside its peers, on a quiet machine
	$(BIN)/python -m bench.speed
	$(BIN)/python -m bench.service

up:  ## Run the compose stack
	deploy/up

constraints: .venv/dev  ## NVIDIA's packages stay free, because torch's CUDA build pins its own
	(head -n 1 constraints.txt; $(BIN)/pip freeze --exclude-editable | sed -E 's/\+cpu//; /^(cuda|nvidia)[-_]/d') > constraints.new
	mv constraints.new constraints.txt

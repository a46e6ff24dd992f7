PYTHON ?= python3
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
TORCH := $(shell sed -n 's/^torch==//p' constraints.txt)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install gpu gpu-check demo serve test lint format bench up constraints

install: .venv/installed $(wildcard .venv/gpu)  ## Build .venv, with MuJoCo and, where it has a wheel, Box2D
	@$(BIN)/python -c 'import Box2D' 2>/dev/null || \
	  echo "Installed without Box2D, which has no wheel for this Python or CPU: no LunarLander or BipedalWalker."

gpu: .venv/gpu  ## Swap torch's CPU build for its CUDA build, from now on

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("reinforced needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
# On Linux, PyPI's torch brings 2.7 GB of CUDA. First try one that is installed or on disk, then the CPU build.
ifeq ($(shell uname),Linux)
	$(PIP) --no-deps --no-index torch 2>/dev/null || $(PIP) --no-deps --index-url $(TORCH_INDEX) torch || \
	  echo "Could not get torch's CPU build, so taking PyPI's, with 2.7 GB of CUDA."
endif
	$(PIP) --editable '.[server,box2d,mujoco]'
	touch $@

.venv/gpu: .venv/installed
	$(PIP) --editable '.[cuda]' 'torch!=$(TORCH)+cpu'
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
	$(BIN)/python -m bench.compiled
	$(BIN)/python -m bench.service

gpu-check: .venv/gpu .venv/dev .venv/peers  ## On a machine with a GPU: test it, time it beside JAX, and report
	$(BIN)/python -c 'import torch; print("Card:", torch.cuda.get_device_name())'
	$(BIN)/pytest --verbose tests/agent/test_cuda.py
	.venv-peers/bin/pip install --quiet --constraint bench/peers/requirements.txt 'jax[cuda13]'
	$(BIN)/python -m bench.speed gpu

up:  ## Run the compose stack
	deploy/up

constraints: .venv/dev  ## NVIDIA's packages stay free, because torch's CUDA build pins its own
	(head -n 1 constraints.txt; $(BIN)/pip freeze --exclude-editable | sed -E 's/\+cpu//; /^(cuda|nvidia)[-_]/d') > constraints.new
	mv constraints.new constraints.txt

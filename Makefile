PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-gpu test-oldest bench bytecode lint docs

demo: $(VENV)/.installed
	$(BIN)/kernfold demo

# The workers fill the cores, so the threads of the references' BLAS would only wait for each other.
test: $(VENV)/.installed-test bytecode
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

# It needs PyTorch and Triton. The programs are compiled for four kinds of GPU, and then run on a
# CUDA device if there is one, or else under Triton's interpreter.
test-gpu: $(VENV)/.installed-test
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 tests/gpu/test_compilation.py
	TRITON_INTERPRET=$$($(BIN)/python -c 'import torch; print(int(not torch.cuda.is_available()))') \
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 -k 'gpu or triton' \
		tests/gpu/test_fits.py tests/gpu/test_hardware.py tests/gpu/test_traffic.py tests/backends/test_products.py

test-oldest:
	$(PYTHON) -m venv .venv-oldest
	$(PYTHON) .ci/oldest.py > .venv-oldest/constraints.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint .venv-oldest/constraints.txt --editable '.[test,dask,onnx]'
	$(MAKE) test VENV=.venv-oldest --assume-old=.venv-oldest/.installed-test

bench: $(VENV)/.installed bytecode
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/run.py $(ARGS)

# An editable install comes with no bytecode. Where Python may not write any, each process would compile the source.
bytecode: | $(BIN)/python
	$(BIN)/python -m compileall -q src

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@ $(VENV)/.installed

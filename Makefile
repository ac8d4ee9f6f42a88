# `make run` and `make test` set everything up, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# cpu or gpu. By default, the build of Faiss that is installed already, or else the CPU's.
FAISS ?=
INSTALLED := $(VENV)/.installed-$(FAISS)
PYTEST := $(BIN)/python -m pytest -n 2 --dist loadfile
DEMO := runs/demo
# For `make bench`: a folder above FinNum, DROP and NewsNLI.
DATA ?= ../shared/data
# Faiss's OpenBLAS takes slow kernels on CPUs that it does not know, which would flatter our search.
AVX512_BLAS := $(shell grep -qs avx512f /proc/cpuinfo && echo OPENBLAS_CORETYPE=SkylakeX)

.PHONY: install run docs test test-slow lint bench
install: $(INSTALLED)

$(INSTALLED): setup.cfg constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python scripts/install.py $(FAISS)
	rm -f $(VENV)/.installed-*
	touch $@

# `check` exits with 1 when it finds something, and the draft has mistakes.
run: install
	$(BIN)/python train.py task=cnd preset=demo run_dir=$(DEMO)/cnd
	$(BIN)/python train.py task=mnp preset=demo run_dir=$(DEMO)/mnp
	$(BIN)/python -m numeracy predict run=$(DEMO)/mnp "The top of the lighthouse is [MASK] steps up."
	$(BIN)/python -m numeracy check run=$(DEMO)/mnp examples/draft.txt || test $$? = 1

docs: install
	$(BIN)/python -m mkdocs build --strict

test: install
	$(PYTEST) -m 'not slow'

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks.speed --data $(DATA)
	$(AVX512_BLAS) $(BIN)/python -m benchmarks.search

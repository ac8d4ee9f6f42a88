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

.PHONY: install run test test-slow lint bench
install: $(INSTALLED)

$(INSTALLED): setup.cfg constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python scripts/install.py $(FAISS)
	rm -f $(VENV)/.installed-*
	touch $@

run: install
	$(BIN)/python train.py task=cnd model=tiny notation=digit model.dropout=0 optim.lr=7e-4 optim.warmup=0.2 data.batch_size=128 trainer.max_epochs=1 run_dir=$(DEMO)-cnd
	$(BIN)/python train.py task=mnp preset=quick data=demo data.batch_size=8 init_from=$(DEMO)-cnd run_dir=$(DEMO)-mnp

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

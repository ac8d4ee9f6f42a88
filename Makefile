# `make run` and `make test` set everything up, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The two Faiss builds overwrite each other's files, so exactly one is installed.
FAISS ?= $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo gpu || echo cpu)
INSTALLED := $(VENV)/.installed-$(FAISS)
DEMO := runs/demo
# For `make bench`: a folder above FinNum, DROP and NewsNLI.
DATA ?= ../shared/data
# Faiss's OpenBLAS takes slow kernels on CPUs that it does not know, which would flatter our search.
AVX512_BLAS := $(shell grep -qs avx512f /proc/cpuinfo && echo OPENBLAS_CORETYPE=SkylakeX)

.PHONY: install run test test-slow lint bench
install: $(INSTALLED)

$(INSTALLED): setup.cfg constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip uninstall --quiet --yes faiss-cpu faiss-gpu 2>/dev/null
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[$(FAISS),dev]'
	rm -f $(VENV)/.installed-*
	touch $@

run: install
	$(BIN)/python train.py task=cnd model=tiny notation=digit model.dropout=0 optim.lr=7e-4 optim.warmup=0.2 data.batch_size=128 trainer.max_epochs=1 run_dir=$(DEMO)-cnd
	$(BIN)/python train.py task=mnp preset=quick data=demo data.batch_size=8 init_from=$(DEMO)-cnd run_dir=$(DEMO)-mnp

test: install
	$(BIN)/python -m pytest -m 'not slow'

test-slow: install
	$(BIN)/python -m pytest -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks.speed --data $(DATA)
	$(AVX512_BLAS) $(BIN)/python -m benchmarks.search

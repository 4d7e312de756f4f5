# Every target sets up what it needs in .venv. See docs/development.md.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
KERNELS := $(shell find tokkit -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
STDLIB = $(shell $(PYTHON) -c "import sysconfig; print(sysconfig.get_path('stdlib'))")
# Prints one extra's requirements. Installing ".[extra]" would compile the kernels again.
EXTRA := $(BIN)/python .ci/requirements.py

# tokenizers 1.0 can't be installed beside 0.23, so the tests take it from a folder of its own.
TOKKIT_TOKENIZERS_1 ?= $(abspath $(VENV))/tokenizers-1
export TOKKIT_TOKENIZERS_1
# The same goes for transformers 4, with the versions of two dependencies that it needs.
TOKKIT_TRANSFORMERS_4 ?= $(abspath $(VENV))/transformers-4
export TOKKIT_TRANSFORMERS_4

.PHONY: demo test lint docs fuzz bench peers clean

demo: $(VENV)/tokkit.stamp
	$(BIN)/tokkit train "$(STDLIB)/*.py" --vocab-size 8192 --special "<|endoftext|>"
	echo "def greet(name): return 'Hello, ' + name" | $(BIN)/tokkit encode

test: $(VENV)/tokkit.stamp $(VENV)/extra-test.stamp $(VENV)/tokenizers-1/tokenizers \
		$(VENV)/transformers-4/transformers
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=8 --dist=loadfile $(ARGS)

lint: $(VENV)/tokkit.stamp $(VENV)/extra-test.stamp $(VENV)/extra-lint.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter-out %.h,$(KERNELS))
	$(BIN)/mypy
	$(BIN)/mypy docs/make_api.py
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml \
		--allowlist .ci/stubtest-allowlist.txt \
		$(subst /,.,$(basename $(filter %.pyx,$(KERNELS))))
	$(BIN)/lint-imports --no-cache --no-logo

docs: $(VENV)/tokkit.stamp
	$(BIN)/python docs/make_api.py

SANITIZE := -fsanitize=address,undefined
fuzz: fuzz-loaders fuzz-splitters fuzz-patterns fuzz-kernels

fuzz-%: $(VENV)/tokkit.stamp $(VENV)/extra-test.stamp $(VENV)/extra-fuzz.stamp
	$(BIN)/python -m fuzz $* -max_total_time=600 $(ARGS)

fuzz-kernels: $(VENV)/tokkit.stamp $(VENV)/extra-fuzz.stamp
	CC=gcc CFLAGS="$(SANITIZE) -fno-sanitize-recover=all -O1 -g1" LDFLAGS=$(SANITIZE) \
		$(BIN)/python setup.py --quiet build --build-base build/fuzz --build-lib build/fuzz/lib
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc \
		PYTHONPATH=build/fuzz/lib:. $(BIN)/python -P -m fuzz kernels -max_total_time=600 $(ARGS)

bench: $(VENV)/tokkit.stamp
	$(BIN)/python -m tokkit.bench $(ARGS)

peers: $(VENV)/tokkit.stamp $(VENV)/extra-peers.stamp $(VENV)/tokenizers-1/tokenizers
	$(BIN)/python -m bench $(or $(ARGS),--help)

clean:
	rm -rf $(VENV) build dist wheelhouse *.egg-info
	find tokkit -name '*.so' -delete

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/tokkit.stamp: pyproject.toml setup.py $(KERNELS) | $(BIN)/pip
	$(PIP) install --editable .
	@touch $@

$(VENV)/extra-%.stamp: pyproject.toml | $(BIN)/pip
	$(EXTRA) $* > $(VENV)/extra-$*.txt
	$(PIP) install --requirement $(VENV)/extra-$*.txt
	@touch $@

$(VENV)/tokenizers-1/tokenizers: | $(BIN)/pip
	$(PIP) install --no-deps --target $(@D) tokenizers==1.0.1

$(VENV)/transformers-4/transformers: | $(BIN)/pip
	$(PIP) install --no-deps --target $(@D) 'transformers<5' 'tokenizers==0.22.*' 'huggingface_hub<1'

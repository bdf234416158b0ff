# The front door. Each target installs what it needs; CMake does the building.
JOBS ?= $(shell nproc)
# Tests and timings neither use nor change the stored code and tuning records of whoever runs them.
export PLAIT_CACHE_MB = 0
export PLAIT_RECORDS = off
CTEST = ctest -j $(JOBS) --output-on-failure --no-tests=error

.PHONY: all wheel bench test test-long test-mutants coverage sanitize fuzz demo lint format clean configure configure-python
.NOTPARALLEL:

all: configure
	cmake --build build -j $(JOBS) --target plait

CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
NEEDS_CONDA = $(if $(CONDA),,$(error This needs micromamba, mamba or conda, for packages from conda-forge))

# Debian's LLVM needs a newer glibc than the wheel may ask for, so this has a toolchain of its own.
wheel: build/conda/environment.yml
	build/conda/bin/python scripts/build-wheel

build/conda/environment.yml: environment.yml
	$(NEEDS_CONDA)
	rm -rf build/conda build-bundle
	$(CONDA) env create --yes --quiet --prefix "$(CURDIR)/build/conda" --file $<
	cp $< $@

test: configure-python
	cmake --build build -j $(JOBS)
	$(CTEST) --test-dir build

# COUNT programs, in batches that take turns between random schedules and auto's, and some more for the proof.
# SEED chooses others.
SEED ?= 1000
test-long: COUNT ?= 20000
test-long: configure
	cmake --build build -j $(JOBS) --target plait_random
	{ seq $(SEED) 250 $$(($(SEED) + $(COUNT) - 1)) | awk '{ print NR % 2 ? "code" : "auto", $$1, 250 }'; \
	  echo proof $(SEED) 1500; echo groups $(SEED) 1000; } | OMP_WAIT_POLICY=passive xargs -L 1 -P $(JOBS) \
	  sh -c 'PLAIT_RANDOM_SEED=$$1 PLAIT_RANDOM_COUNT=$$2 build/bin/plait_random $$0'

test-mutants: configure
	cmake --build build -j $(JOBS) --target plait_random plait_tests
	python3 -B tests/mutation/run.py

coverage: configure
	@scripts/install-packages sanitize
	cmake --build build -j $(JOBS) --target plait_random
	python3 -B tests/mutation/coverage.py

# The sanitizers make frames several times larger, and some tests nest as deep as the limits allow.
sanitize:
	@scripts/install-packages build test sanitize
	cmake --preset sanitize --log-level=WARNING
	cmake --build build-sanitize -j $(JOBS)
	ulimit -s 65536 && $(CTEST) --test-dir build-sanitize

fuzz: all
	@scripts/install-packages sanitize
	for parser in plait npy report records; do scripts/fuzz $$parser || exit; done

demo: all
	scripts/demo

lint: configure-python
	@scripts/install-packages lint
	JOBS=$(JOBS) scripts/lint

format:
	@scripts/install-packages lint
	scripts/lint --format

clean:
	rm -rf build build-sanitize build-wheel build-bundle dist .mypy_cache .ruff_cache

configure:
	@scripts/install-packages build
	cmake --preset default --log-level=WARNING

# Adds the Python module to the build, with its own environment.
configure-python:
	@scripts/install-packages build test
	test -x build/python-venv/bin/pip || python3 -m venv build/python-venv
	build/python-venv/bin/pip install --quiet --disable-pip-version-check -r tests/embedding/requirements.txt
	cmake --preset default --log-level=WARNING -DPLAIT_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/build/python-venv/bin/python"

# TARGET=x86-64-v3 holds Plait and every peer to AVX2.
TARGET ?= host
PEERS_ON_x86-64-v3 = OPENBLAS_CORETYPE=Haswell ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2 \
  ATEN_CPU_CAPABILITY=avx2 NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES= \
  NPY_DISABLE_CPU_FEATURES=X86_V4,AVX512_ICL,AVX512_SPR OPENCV_CPU_DISABLE=AVX512-SKX,AVX512-CLX OPENCV_IPP=avx2
# OpenBLAS picks slower kernels when these two are set.
BENCH = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE BENCH_TARGET=$(TARGET) $(PEERS_ON_$(TARGET)) \
  PYTHONPATH=build/python build/bench-venv/bin/python
# The scoreboard comes first. The others time the compiler and its tools, and only print.
BENCHES ?= scoreboard corpus jit models model_loading low_precision language tuning_gain phrasings open_sizes neighbours compile_time borders reports riscv growth

bench: configure-python
	@scripts/install-packages bench
	cmake --build build -j $(JOBS) --target plait plait_bridge plait_python
	test -d build/bench-venv || python3 -m venv build/bench-venv
	build/bench-venv/bin/pip install --quiet --disable-pip-version-check -r bench/requirements.txt
	$(NEEDS_CONDA)
	test -d build/bench-onednn || $(CONDA) create --yes --quiet --prefix "$(CURDIR)/build/bench-onednn" \
	  --channel conda-forge 'onednn=3.*=omp*'
	for name in $(BENCHES); do $(BENCH) bench/$$name.py || exit; done

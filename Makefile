# The front door. Each target installs what it needs; CMake does the building.
JOBS ?= $(shell nproc)
CTEST = ctest -j $(JOBS) --output-on-failure --no-tests=error

.PHONY: all bench test sanitize demo lint format clean configure
.NOTPARALLEL:

all: configure
	cmake --build build -j $(JOBS) --target plait

test: configure
	@scripts/install-packages test
	cmake --build build -j $(JOBS)
	$(CTEST) --test-dir build

sanitize:
	@scripts/install-packages build test sanitize
	cmake --preset sanitize --log-level=WARNING
	cmake --build build-sanitize -j $(JOBS)
	$(CTEST) --test-dir build-sanitize

demo: all
	scripts/demo

lint: configure
	@scripts/install-packages lint
	JOBS=$(JOBS) scripts/lint

format:
	@scripts/install-packages lint
	scripts/lint --format

clean:
	rm -rf build build-sanitize .mypy_cache .ruff_cache

configure:
	@scripts/install-packages build
	cmake --preset default --log-level=WARNING

# OpenBLAS picks slower kernels when these two are set.
BENCH = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE build/bench-venv/bin/python
FAMILIES ?= matmul gemm layers polybench pipelines compile_time

bench: all
	@scripts/install-packages bench
	cmake --build build -j $(JOBS) --target plait_bridge
	test -d build/bench-venv || python3 -m venv build/bench-venv
	build/bench-venv/bin/pip install --quiet --disable-pip-version-check -r bench/requirements.txt
	for family in $(FAMILIES); do $(BENCH) bench/$$family.py || exit; done

# The front door. Each target installs what it needs; CMake does the building.
JOBS ?= $(shell nproc)
CTEST = ctest -j $(JOBS) --output-on-failure --no-tests=error

.PHONY: all test sanitize demo lint format clean configure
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

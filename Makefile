# A short front for CMake. Each target installs the packages that it lacks, saying so first.
MAKEFLAGS += --no-print-directory
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
JOBS ?= $(shell nproc)
SECONDS ?= 20
PREFIX ?= /usr/local
BENCHES ?= gateway stores once tx lock commands load pipeline check_api

configure = cmake -S . -B $(1) -G Ninja --log-level=WARNING $(2)
pytest = IDEM_BUILD=$(1) $(PYTHON) -m pytest -q -n 4 $(TESTS)
sources = $(shell find $(wildcard src include tests bench examples) -name '$(1)')

.PHONY: all run test test-build lint format install package bench simulate torture soak mutants \
	races fuzz clean

all:
	@scripts/install-packages build
	@$(call configure,build)
	@cmake --build build --target idem

run: all
	@exec scripts/demo '$(UPSTREAM)'

test: test-build node_modules
	@scripts/install-packages test
	$(call pytest,build)
	@$(call configure,build/sanitized,-DIDEM_TESTS=ON -DCMAKE_BUILD_TYPE=Debug \
		-DIDEM_SANITIZE=address$(comma)undefined)
	@cmake --build build/sanitized
	$(call pytest,build/sanitized)

test-build:
	@scripts/install-packages build test package
	@$(call configure,build,-DIDEM_TESTS=ON -DIDEM_WERROR=ON)
	@cmake --build build

node_modules: package-lock.json
	@scripts/install-packages test
	npm ci
	@touch $@

lint: test-build node_modules
	@scripts/install-packages lint
	scripts/check-layers
	@echo clang-format; clang-format --dry-run --Werror $(call sources,*.[ch])
	$(PYTHON) -m flake8
	shellcheck scripts/* .ci/run
	npx eslint .
	npx tsc
	@echo clang-tidy; printf '%s\n' $(call sources,*.c) | xargs -P $(JOBS) -n 8 clang-tidy -p build --quiet

format:
	@clang-format -i $(call sources,*.[ch])

install: all
	@cmake --build build --target idem_shared installables
	cmake --install build --prefix '$(PREFIX)'
	@if [ '$(DESTDIR)$(PREFIX)' = /usr/local ] && [ -w /etc ]; then /sbin/ldconfig; fi

package: all
	@scripts/install-packages package
	@cmake --build build --target package

bench: test-build
	@scripts/install-packages bench
	@set -e; for name in $(BENCHES); do $(PYTHON) bench/$$name.py build; done

simulate: test-build
	build/simulate_records 0 1000000
	build/simulate_locks 0 30000

torture soak: test-build
	PYTHONPATH=tests $(PYTHON) -m torture.$@

mutants: test-build node_modules
	$(PYTHON) tests/mutants.py

races: test-build node_modules
	@$(call configure,build/races,-DIDEM_TESTS=ON -DCMAKE_BUILD_TYPE=Debug -DIDEM_SANITIZE=thread)
	@cmake --build build/races
	$(call pytest,build/races)

fuzz:
	@scripts/install-packages build fuzz
	@$(call configure,build/fuzz,-DIDEM_FUZZ=ON -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug \
		-DIDEM_SANITIZE=address$(comma)undefined)
	@scripts/fuzz build/fuzz $(SECONDS) $(FUZZ)

clean:
	rm -rf build node_modules

comma := ,

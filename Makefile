PYTHON ?= python3
PYTEST_ARGS ?= -q --numprocesses 3 --dist loadgroup
BIN := .venv/bin
# Or every command would compile the whole package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint site soak bench

demo: .venv/.product
	@for runs in examples/genomes examples/runs; do \
		printf '\n$$ condorwatch status %s\n' $$runs; \
		$(BIN)/condorwatch status --timezone UTC $$runs || exit; \
	done

test: .venv/.tools
	@scripts/test-programs
	PATH="$(CURDIR)/$(BIN):$$PATH:/usr/sbin" pytest $(PYTEST_ARGS)

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

site: .venv/.product
	@scripts/test-programs java mvn
	$(BIN)/python scripts/site

soak: .venv/.tools
	@scripts/test-programs java mvn
	$(BIN)/python -m tests.faults.soak

bench: .venv/.tools
	@scripts/test-programs java mvn
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@ .venv/.product

# `make demo` and `make test` install into .venv first. RUN=WRAPPER runs the second step, and
# only that, under a wrapper command. PYTHON=PATH names the interpreter to create .venv with.
PYTHON ?=
RUN ?=
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/core-installed
	$(RUN) $(BIN)/skewtune demo

# Two test processes fill two cores, so further threads and job workers would only compete.
test: export OMP_NUM_THREADS = 1
test: export OPENBLAS_NUM_THREADS = 1
test: export LOKY_MAX_CPU_COUNT = 1
test: .venv/dev-installed
	$(RUN) $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev-installed
	$(BIN)/mkdocs build --strict --quiet

.venv/created: .python-version
	@sh scripts/create-venv.sh $(PYTHON)
	@touch $@

.venv/core-installed: pyproject.toml .venv/created
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml .venv/created
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/core-installed

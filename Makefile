PYTHON ?= python3
BIN := .venv/bin
# Later releases abort at random, with no message, on some ARM machines.
UV := uv==0.9.30
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt

.PHONY: run install test lint test-slow test-ui test-cluster test-long benchmark constraints

run: install
	exec $(BIN)/fx-assets dev $(if $(PORT),--port $(PORT))

install: .venv/.installed
	@$(BIN)/python -m compileall -q fx_assets

test: lint
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: .venv/.developing install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Many of these wait for the daemon, so there are more workers than cores.
test-slow test-ui test-cluster: test-%: .venv/.developing install
	$(BIN)/pytest -q -n 3 --dist worksteal -m $*

test-long: .venv/.developing install
	$(BIN)/pytest -q -n 4 --dist worksteal -m 'slow or ui or cluster'

benchmark: .venv/.developing install
	$(BIN)/python -m benchmarks.speed

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --group benchmarks \
		--universal --python-version 3.11 --no-header --no-annotate -o constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info < (3, 15) else "Python 3.11 to 3.14 is needed: set PYTHON.")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(UV)

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing into .venv" >&2
	$(INSTALL) -e .
	@touch $@

.venv/.developing: .venv/.installed
	$(INSTALL) -e '.[cluster,postgres]' --group dev
	@touch $@

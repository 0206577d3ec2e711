PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
CLUSTER := .venv/installed-cluster

export DO_NOT_TRACK := 1
export DBT_SEND_ANONYMOUS_USAGE_STATS := false
export DAGSTER_DISABLE_TELEMETRY := 1
export AWS_EC2_METADATA_DISABLED := true
# Without its bytecode, every process of every test compiles the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install install-cluster demo ui test test-long test-faults test-comparison test-cluster test-gate-postgresql test-postgresql test-slow test-wheel bench lint docs wheel

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing into .venv. The first time takes about a minute."
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	@# pip compiles all but an editable package. Under PYTHONDONTWRITEBYTECODE, each command would do so again.
	@$(BIN)/python -m compileall -q orchestration
	@touch $@

demo: install
	@$(BIN)/python -m examples.commerce.demo

ui: install
	@$(BIN)/tidegate ui

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m "not long and not cluster and not faults"

test-long: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "long and not cluster"

# CI runs it with FAULTS=quick. Another SEED tries other moments, histories and inputs.
FAULTS ?= long
SEED ?= 1
test-faults: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal --faults=$(FAULTS) --faults-seed=$(SEED) tests/faults

# Every project through plain dbt and through Tidegate. `make test-long` and CI try a sample.
test-comparison: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal --comparison=all tests/comparison

# ONLY="check diff" chooses groups.
bench: install
	$(BIN)/python -m benchmarks $(ONLY)

$(CLUSTER): $(INSTALLED)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,dev-cluster]"
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target .venv/old-duckdb "duckdb==1.2.2"
	@touch $@

install-cluster: $(CLUSTER)
	.ci/debian postgresql redis-server default-jre-headless

# The tests start each server on loopback, and stop it again. With CI set, a missing one fails and is not skipped.
test-cluster: install-cluster test-gate-postgresql
	CI=true $(BIN)/pytest --numprocesses 2 --dist loadgroup -m cluster tests/cluster tests/conformance

test-gate-postgresql: install-cluster
	CI=true $(BIN)/pytest --ledger=postgresql tests/pipeline/release/test_gate_promises.py -k 'hold or slow or found_bad'

# All that is about the ledger, the gate and incidents.
test-postgresql: install-cluster
	CI=true $(BIN)/pytest --numprocesses 2 --dist loadgroup --ledger=postgresql tests/storage tests/incidents tests/pipeline/release

# The long, cluster and quick fault tests in one pool, so that they share fixtures. A third worker uses the time that
# the others wait for servers. Sorted by their number of tests, the files would end with the longest stories.
test-slow: install-cluster
	CI=true $(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder --durations 40 -m "long or cluster or faults"

test-wheel:
	PYTHON=$(PYTHON) .ci/wheel

wheel:
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist .

docs: install
	$(BIN)/python docs/references.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

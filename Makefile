PYTHON ?= python3
VIDEO ?= build/vtest.avi
SAMPLE := $(findstring file,$(origin VIDEO))
SITE := $(if $(SAMPLE),examples/sample-site.toml)
BIN := .venv/bin
# Many tests spend their time in imports and other work that cannot use two cores.
PARALLEL := -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-slow test-long test-floors test-tools lint pose install

# The shell reads the names from the environment, so that any file name is safe.
demo: export FOOTAGE := $(value VIDEO)
demo: export SITE_FILE := $(value SITE)
demo: pose $(if $(SAMPLE),build/vtest.avi)
	$(BIN)/oddsight scan -o demo $${SITE_FILE:+--site "$$SITE_FILE"} -- "$$FOOTAGE"

test: test-tools
	$(BIN)/pytest -q $(PARALLEL) -m "not slow and not long"

# With the data sets in ../shared/data or ODDSIGHT_DATA, these also guard the figures in benchmarks/figures.json.
test-slow: test-tools
	$(BIN)/pytest -q $(PARALLEL) -m "slow and not long"

# Each takes about a minute, so CI leaves them out. Run them before a release.
test-long: test-tools
	$(BIN)/pytest -q $(PARALLEL) -m long

# Every tier again, on the oldest releases that pyproject.toml allows.
test-floors: test-tools
	sed -nE 's/^(    |cluster = \[)"([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\2==\4/p' pyproject.toml >build/floors.txt
	$(PYTHON) -m venv build/floors
	build/floors/bin/pip install -q -c build/floors.txt -e '.[live,cluster,dev]'
	build/floors/bin/pytest -q $(PARALLEL)

test-tools: pose build/vtest.avi
	@command -v chromium >/dev/null || scripts/get-browser.sh
	@scripts/get-servers.sh

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pose: install
	$(BIN)/python scripts/fetch_pose_model.py

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[live,cluster,dev]'
	touch $@

build/vtest.avi:
	scripts/fetch-sample.sh $@

PYTHON ?= python3
BIN := .venv/bin
# twistd only finds the plugin of an editable install made in compat mode.
INSTALL := $(BIN)/pip install --quiet --config-settings editable_mode=compat --editable

.PHONY: run test test-agents lint bench bench-scale soak clean

# Agents on this machine share one address, and would share one budget.
run: export CHAT_RATE_EXEMPT ?= 127.0.0.0/8,::1
run: .venv/run.stamp
	$(BIN)/twistd -n --pidfile= tcchat $(ARGS)

test: .venv/dev.stamp
	$(BIN)/pytest --numprocesses=auto --ignore=tests/agents $(ARGS)

# This runs the real Claude Code, Codex and Gemini CLI, and needs Node 20.
test-agents: .venv/dev.stamp .ci/agents/node_modules/.package-lock.json
	.ci/agents/isolate $(BIN)/pytest --numprocesses=3 tests/agents $(ARGS)

.ci/agents/node_modules/.package-lock.json: .ci/agents/package-lock.json
	cd .ci/agents && npm ci --no-audit --no-fund

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench.stamp
	$(BIN)/python -m bench $(ARGS)

bench-scale: .venv/dev.stamp
	$(BIN)/python -m bench scale large_feed $(ARGS)

soak: .venv/dev.stamp
	TCCHAT_SOAK=1 $(BIN)/pytest tests/faults tests/cluster/test_faults.py \
		tests/chat/test_store_model.py tests/mcp_endpoint/test_fuzz.py $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info .ci/agents/node_modules

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=23.1'

.venv/run.stamp: setup.cfg | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/dev.stamp: setup.cfg | $(BIN)/pip
	$(INSTALL) '.[test,lint]'
	touch $@ .venv/run.stamp

.venv/bench.stamp: .venv/dev.stamp
	$(INSTALL) '.[bench]'
	touch $@

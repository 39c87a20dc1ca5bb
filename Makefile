# Each target sets up what it needs under .venv.

ifeq ($(OS),Windows_NT)
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
BIN := .venv/$(SCRIPTS)
PEERS := .venv-peers/$(SCRIPTS)

# For `make bench`: a folder of photos, and the suites to run (see docs/benchmarks.md).
PHOTOS ?= sample_data
SUITES ?= peers

.PHONY: demo test lint bench FORCE

demo: look.png
	"$(BIN)/yolo-labelgen" show out --html page.html

# convert runs every time, and touches the manifest only if the data changed.
out/manifest.json: .venv/tool.stamp FORCE
	"$(BIN)/yolo-labelgen" convert sample_data/labels.txt -o out

look.png: out/manifest.json
	"$(BIN)/yolo-labelgen" show out --index 0 --save $@

test: .venv/dev.stamp
	"$(BIN)/python" -m pytest -q -n auto

lint: .venv/dev.stamp
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

bench: .venv/tool.stamp .venv-peers/peers.stamp
	"$(BIN)/python" -m benchmarks --peers-python "$(PEERS)/python" "$(PHOTOS)" $(SUITES)

.venv/tool.stamp: pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install -q -e .
	@echo done > $@

.venv/dev.stamp: .venv/tool.stamp
	"$(BIN)/python" -m pip install -q -e ".[dev]"
	@echo done > $@

.venv-peers/peers.stamp: benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-peers
	"$(PEERS)/python" -m pip install -q -r $<
	"$(PEERS)/python" -m pip install -q --no-deps litdata==0.2.78 ultralytics==8.4.190 sahi==0.12.8
	@echo done > $@

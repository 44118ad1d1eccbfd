# The interpreter is the one in .python-version, whatever python3 is: uv finds it or downloads it.
PYTHON_VERSION := $(shell cat .python-version)
# Not the uv of an activated .venv, which a change of version deletes.
UV := $(or $(filter-out $(CURDIR)/.venv/%,$(shell command -v uv)),.uv/bin/uv)
BIN := .venv/bin
VENV := .venv/python-$(PYTHON_VERSION)
# Wheels only, so a missing one is an error and never a silent compilation. The two exceptions are pure Python.
INSTALL := $(UV) pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt \
	--only-binary :all: --no-binary radiomap --no-binary googlemaps

.PHONY: run demo compile test lint constraints

# Options go in ARGS, as in: make run ARGS="--host 0.0.0.0"
run: .venv/installed
	$(BIN)/radiomap serve $(ARGS)

demo: .venv/installed
	$(BIN)/radiomap demo $(ARGS)

# Fills the bytecode and Numba caches, or each test process would compile the package again.
compile: .venv/installed-dev
	$(BIN)/python -m compileall -q app migrations
	$(BIN)/python -c "from radiomap.positioning.warm_up import warm_up_estimator; warm_up_estimator()"

test: compile
	$(BIN)/pytest --numprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed-dev node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

# Pins the latest versions that pyproject.toml allows.
constraints: | $(UV)
	$(UV) pip compile --quiet --upgrade --universal --no-header --no-annotate --extra dev \
		--output-file constraints.txt pyproject.toml

.uv/bin/uv:
	python3 -m venv .uv
	.uv/bin/pip install --quiet --only-binary :all: uv

$(VENV): | $(UV)
	$(UV) venv --clear --seed --python $(PYTHON_VERSION) .venv
	touch $@

.venv/installed: pyproject.toml constraints.txt $(VENV) | $(UV)
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt $(VENV) | $(UV)
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

node_modules/installed: package.json
	npm install --silent --no-audit --no-fund --ignore-scripts
	touch $@

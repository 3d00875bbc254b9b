PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test quick soak cluster bench requirements

demo: $(INSTALLED)
	$(BIN)/tieout demo

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadfile

quick: $(INSTALLED)
	$(BIN)/pytest --quick -q -rfE -n 2 --dist loadfile

soak: $(INSTALLED)
	$(BIN)/pytest -m soak

cluster: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m soak.cluster

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(JOBS)

requirements: $(INSTALLED)
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --extra dev \
		pyproject.toml --output-file requirements.txt

$(INSTALLED): requirements.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --requirement requirements.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	touch $@

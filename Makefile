PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

OLDEST ?= .venv-oldest

.PHONY: demo test test-oldest quick soak cluster bench requirements

demo: $(INSTALLED)
	$(BIN)/tieout demo

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadfile

# The DAG tests, the demo and the cases, on the oldest Airflow and libraries that Tieout supports.
test-oldest: $(OLDEST)/installed
	$(OLDEST)/bin/pytest -n 2 --dist loadfile tests/dags/test_ui.py tests/dags/test_transfers.py \
		tests/dags/test_business_day.py tests/dags/test_dag_folder.py \
		tests/test_wheel.py tests/cases tests/quality/test_servers.py tests/files/test_round_trip.py \
		tests/test_old_arrow.py tests/engines/hook/test_hook.py tests/engines/http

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

$(OLDEST)/installed: .ci/airflow-3.1.txt pyproject.toml
	test -x $(OLDEST)/bin/pip || $(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/pip install --quiet --disable-pip-version-check --constraint .ci/airflow-3.1.txt --editable . \
		apache-airflow-providers-postgres hatchling hypothesis playwright pytest pytest-xdist time-machine trustme
	touch $@

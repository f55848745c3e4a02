PYTHON_VERSION := $(shell cat .python-version)
VENV := .venv
BIN := $(VENV)/bin
# The stamps carry the version, so that a .venv of another Python is made again.
CREATED := $(VENV)/python-$(PYTHON_VERSION)
# uv finds or fetches that Python. Where it is not installed, any python3 installs it into .uv.
UV := $(or $(shell command -v uv),.uv/bin/uv)
COMPILE := $(UV) pip compile --quiet --universal --upgrade --python $(BIN)/python --no-annotate \
	--python-version $(PYTHON_VERSION) --custom-compile-command "make requirements" pyproject.toml
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test lint development deep requirements

demo: $(VENV)/installed
	$(BIN)/markerlens demo

test: development
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile $(TESTS)

lint: development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	MARKERLENS_HOME=$(VENV)/lint-home $(BIN)/markerlens makemigrations --check --dry-run

development: $(VENV)/installed-for-development

deep: development | $(UV)
	$(INSTALL) --constraint requirements-dev.txt --editable ".[deep]"

requirements: $(CREATED) | $(UV)
	$(COMPILE) -o requirements.txt
	$(COMPILE) --extra server --extra test --extra lint --constraint requirements.txt -o requirements-dev.txt

.uv/bin/uv:
	@python3 -m venv --clear .uv && .uv/bin/pip install --quiet uv || \
		{ echo "Install uv (https://docs.astral.sh/uv/), and run make again." >&2; exit 1; }

$(CREATED): | $(UV)
	@$(UV) venv --quiet --clear --python $(PYTHON_VERSION) $(VENV) || \
		{ echo "Install Python $(PYTHON_VERSION) (https://www.python.org/downloads/), and run make again." >&2; exit 1; }
	@touch $@

$(VENV)/installed: $(CREATED) pyproject.toml requirements.txt | $(UV)
	$(INSTALL) --requirement requirements.txt --editable .
	@touch $@

$(VENV)/installed-for-development: $(VENV)/installed requirements-dev.txt | $(UV)
	$(INSTALL) --requirement requirements-dev.txt
	@touch $@

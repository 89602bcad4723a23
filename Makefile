PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test e2e e2e-full real-account lint format generated requirements

# uv does not read pip's settings, where a company's index is usually named. This hands one over, unless uv has its own.
from_pip = value="$${$(1):-$${$(2):-$$($(BIN)/pip config get global.$(3) 2>/dev/null)}}"; [ -z "$$value" ] || export $(1)="$$(echo $$value)";
INSTALL = $(call from_pip,UV_INDEX_URL,PIP_INDEX_URL,index-url) \
	$(call from_pip,UV_EXTRA_INDEX_URL,PIP_EXTRA_INDEX_URL,extra-index-url) \
	$(call from_pip,UV_INSECURE_HOST,PIP_TRUSTED_HOST,trusted-host) \
	$(call from_pip,SSL_CERT_FILE,PIP_CERT,cert) \
	$(BIN)/uv pip install --quiet --python .venv

setup: .venv/.ready

.venv/.installed: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sparkeks needs Python 3.11 or later: make PYTHON=python3.12")'
	@echo "Installing sparkeks into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --constraint requirements.txt uv
	@$(INSTALL) --requirement requirements.txt --editable .
	@touch $@

.venv/.ready: .venv/.installed requirements-dev.txt
	@echo "Installing the development tools into .venv"
	@$(INSTALL) --requirement requirements-dev.txt
	@touch $@

demo: .venv/.installed
	$(BIN)/sparkeks sandbox demo

test: setup
	$(BIN)/pytest -q -n auto --maxprocesses 8 --dist loadfile $(ARGS)

e2e: SUITE ?= cycle
e2e: setup
	$(BIN)/python -um tests.e2e.suites -s $(ARGS) --suites $(SUITE)

e2e-full: setup
	$(BIN)/python -um tests.e2e.suites --resume $(if $(AFTER_FIX),--after-fix) $(ARGS) $(if $(SUITE),--suites $(SUITE))

real-account: setup
	$(BIN)/pytest -m real_account -sv tests/real_account

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: setup
	$(BIN)/ruff format .
	$(BIN)/python -m tests.java.formatter

generated: setup
	$(BIN)/sparkeks schema
	$(BIN)/python -c 'from sparkeks.model.project.reference import settings_reference as text; print(text(), end="")' > docs/settings.md
	$(BIN)/python -c 'from sparkeks.jobs.rules import reference as text; print(text(), end="")' > docs/checks.md

requirements: setup
	$(BIN)/uv pip compile pyproject.toml --quiet --python-version 3.11 --no-header --no-annotate $(UPGRADE) -o requirements.txt

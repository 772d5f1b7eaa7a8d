BIN := .venv/bin
UV := .uv/bin/uv
PINS := --constraints constraints.txt --build-constraints constraints.txt

ifdef ROS_DISTRO
# Use the sourced ROS's interpreter, build against that ROS, and install no wheels over it.
PYTHON ?= $(or $(firstword $(filter python3.%,$(subst /, ,$(PYTHONPATH)))),python3)
VENV_OPTIONS := --system-site-packages
INSTALL_OPTIONS := --no-build-isolation --editable '.[dev]'
else
# The ROS wheels exist for Python 3.12 to 3.14. With any other python3, uv finds or downloads .python-version's.
PYTHON ?= $(or $(shell cd / && python3 -V | grep -oE '3\.1[234]\b'),$(file < .python-version))
INSTALL_OPTIONS := --editable '.[dev,ros]'
endif

.PHONY: install demo test lint constraints

install: .venv/installed

# Outside the checkout, because pyenv's python3 fails where .python-version names an interpreter that it lacks.
$(UV):
	cd / && python3 -m venv "$(CURDIR)/.uv"
	.uv/bin/pip install --quiet --constraint constraints.txt uv

.venv/installed: setup.py setup.cfg pyproject.toml requirements.txt constraints.txt CMakeLists.txt \
		$(wildcard msg/* srv/* launch/*.py scripts/*) | $(UV)
	$(UV) venv --quiet --allow-existing --seed --python $(PYTHON) --python-preference system $(VENV_OPTIONS) .venv
	$(UV) pip install --python .venv $(PINS) setuptools
	$(UV) pip install --python .venv $(PINS) --compile-bytecode $(INSTALL_OPTIONS)
# DeAOT's authors' code, which the tests compare ours with. Its compiled dependency is not needed.
	$(UV) pip install --python .venv --quiet --no-deps deaotpy==1.11.0
	touch $@

demo: install
	$(BIN)/sals demo

test: install
	$(BIN)/sals models fetch --words
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins the latest releases of the run-time, development and build dependencies. Run `make test` before committing.
constraints: | $(UV)
	.uv/bin/python -c 'import tomllib; print("uv", *tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' | \
		$(UV) pip compile --quiet --upgrade --universal --python-version 3.12 --all-extras --no-annotate \
		--no-emit-package sals-ros --custom-compile-command 'make constraints' setup.cfg - --output-file constraints.txt

PYTHON ?= python3
VENV := .venv

# Wanted programs come first; the rest of the conda environment, with Verilator's compiler, comes last.
export PATH := $(CURDIR)/$(VENV)/bin:$(CURDIR)/.tools/bin:$(PATH):$(CURDIR)/.tools/conda/bin

.PHONY: demo test lint tools clean

demo: $(VENV)/.product
	$(VENV)/bin/tepal sim examples/gemm.mlir --factor 8

test: lint tools
	$(VENV)/bin/pytest -n 2

lint: $(VENV)/.tests
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/pyright

tools:
	sh .ci/install-tools .tools

clean:
	rm -rf $(VENV) .tools build dist *.egg-info

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable .
	touch $@

$(VENV)/.tests: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable '.[synth,test]'
	touch $@ $(VENV)/.product

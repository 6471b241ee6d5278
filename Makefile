# Each target works alone on a fresh clone: it installs what it needs into .venv.
PYTHON ?= python3
BIN := .venv/bin
# Tests start nmc hundreds of times, and without bytecode each start would compile it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint stress golden oracles bench

demo: .venv/.installed
	$(BIN)/python examples/digits/demo.py

test: .venv/.installed-test
	$(BIN)/pytest -n 2

test-slow: .venv/.installed-test
	$(BIN)/pytest -n 2 -m 'slow or oracle'

lint: .venv/.installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright
	$(BIN)/lint-imports

# Generated models through every target, and damaged files through every reader, at length.
stress: .venv/.installed-test
	NMC_SEEDS=$(or $(SEEDS),20) $(BIN)/pytest -n 2 -m '' tests/test_differential.py -k at_length
	NMC_SEEDS=$(or $(SEEDS),20)0 $(BIN)/pytest -n 2 -m '' tests/test_fuzz.py tests/test_damage.py
	$(BIN)/lit -sv -j2 filecheck

golden: .venv/.installed-test
	$(BIN)/pytest -m '' --update-golden tests/test_golden.py

# The frameworks come without their declared dependencies, which include the proprietary samna.
oracles: .venv/.installed-peers
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps \
		snntorch==1.0.0 spikingjelly==2.0.0 norse==1.1.0 sinabs==3.1.3 nirtorch==2.6
	$(PYTHON) .ci/oracles.py lava frameworks spyx brian2 sanafe iree tosa cairo xylo spynnaker nest

# A peer that cannot be installed is reported as skipped.
bench: .venv/.installed-test .venv/.installed-fpga .venv/.installed-peers
	-$(BIN)/pip install --quiet --disable-pip-version-check --no-deps snntorch==1.0.0
	-$(PYTHON) .ci/oracles.py lava frameworks brian2 nest
	$(BIN)/python benchmarks/run.py $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"nmc needs Python 3.11 or later: name one with make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	@touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[$*]'
	@touch $@ .venv/.installed

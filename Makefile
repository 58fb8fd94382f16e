PYTHON ?= python3
RUNNER ?= process
ATTEST := .venv/bin/attest

# $(call option,VARIABLE,--flag) passes a value through the environment, so the shell never parses it.
option = $(if $(value $(1)),$(2) "$$$(1)")
switch = $(if $(filter-out 0 no false,$($(1))),$(2))
COMMON = $(call option,KEY,--key) $(call option,WORKERS,--workers)

# Only the committed blob starts a run. Reading it first stops a failed `git` from passing as an empty script.
BOOTSTRAP = blob=$$(git --no-replace-objects cat-file blob HEAD:bootstrap/__main__.py) \
	&& printf '%s\n' "$$blob" | $(PYTHON) -I -

.PHONY: help setup demo image lock freeze receipt authorize official-run audit

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "  %-13s %s\n", $$1, $$2}'

setup: ## Make .venv, with attest and job in it; other targets do this when they need it
	@$(PYTHON) -m bootstrap.environment

demo: setup ## Rehearse the whole ceremony locally [RUNNER=container] [OUT=DIR]
	@$(ATTEST) rehearse --runner $(RUNNER) $(call option,OUT,--out) $(call option,WORKERS,--workers)

image: setup ## Build or reuse the image, and print its ID
	@$(ATTEST) image

lock: setup ## Pin the image's inputs and record its ID [UPGRADE=1]
	@$(ATTEST) lock $(call switch,UPGRADE,--upgrade)

freeze: setup ## Check everything and push the source commit [YES=1] [KEY=FILE] [ABANDON=1]
	@$(ATTEST) freeze $(call switch,YES,--yes) $(call switch,ABANDON,--abandon) $(COMMON)

receipt: setup ## Record the runtime that the run must have
	@$(ATTEST) fetch
	@$(BOOTSTRAP) receipt

authorize: setup ## Pick the pulse and push the authorization [YES=1] [DELAY_HOURS=6] [NO_TIMESTAMP=1]
	@$(ATTEST) authorize $(call switch,YES,--yes) $(call option,DELAY_HOURS,--delay-hours) \
		$(call switch,NO_TIMESTAMP,--no-timestamp) $(COMMON)

official-run: setup ## Run once, and publish the signed bundle [WAIT=1] [OUT=DIR] [KEY=FILE]
	@$(ATTEST) fetch
	@$(BOOTSTRAP) official-run $(call switch,WAIT,--wait) $(call option,OUT,--out) $(COMMON)

audit: setup ## Verify, rebuild and replay BUNDLE=DIR [WITNESSED=COMMIT] [REHEARSAL=1] [SIGN=1]
	@$(ATTEST) audit $(call option,BUNDLE) $(or $(call option,WITNESSED,--witnessed),--online) \
		$(call switch,REHEARSAL,--rehearsal) $(call switch,SIGN,--sign) $(call option,INPUTS,--inputs) $(COMMON)

# Developing Sealrun itself

.PHONY: tools test test-slow lint bench

tools:
	@$(PYTHON) -m bootstrap.environment --dev

test: tools ## Run the tests
	.venv/bin/pytest -q -n auto --dist loadgroup

test-slow: tools ## Run the long tests: two engines, emulated CPUs, installs, mutations
	.venv/bin/pytest -q -m slow

lint: tools ## Check style, types and the direction of imports
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/python -m tests.lint_bootstrap

bench: tools ## Time every feature
	.venv/bin/python -m benchmarks

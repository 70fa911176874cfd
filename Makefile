SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
MAKEFLAGS += --no-print-directory

export BENCHGATE_CACHE := $(abspath $(or $(BENCHGATE_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/benchgate))
export PATH := $(CURDIR)/.venv/bin:$(BENCHGATE_CACHE)/tools/bin:$(PATH)

# Make looks up a plain command on the PATH that it started with, so these are spelled out.
BIN := .venv/bin
UNIT_TESTS := --ignore tests/cluster --ignore tests/hack/cluster
IN_CLUSTER := hack/cluster exec --

.PHONY: help check test test-instances test-vllm demo demo-assets crds dashboards cluster-up cluster-down images \
	push pins venv clients node build-images model standins cluster-tests instance-tests vllm-tests \
	suites cluster-demo local-demo chaos chaos-run bench bench-run

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' Makefile

check: venv ## Lint, types, import layers and unit tests; needs no cluster
	@hack/tools clients || echo "Going on without helm and the S3 servers"
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy -p hack -p benchmarks -p tests.standins
	$(BIN)/lint-imports
	$(BIN)/pytest -q $(UNIT_TESTS) -m "not slow" --numprocesses 3 --dist loadfile

test: check ## All of check, then the slow tests and the cluster tests
	hack/tools oracles
	hack/tools prometheus
	$(MAKE) -j4 build-images model suites
	$(BIN)/pytest -q -rfEs $(UNIT_TESTS) -m slow --numprocesses 2 --dist loadfile
	hack/cluster during -- $(MAKE) cluster-tests

test-instances: ## All 16 real instances, on stand-in images; needs BENCHGATE_TEST_DATA
	@: $${BENCHGATE_TEST_DATA:?set it to the folder that holds swe-bench/runnable.json}
	hack/cluster during -- $(MAKE) instance-tests

test-vllm: ## Serve a run from an unofficial CPU build of vLLM; slow
	hack/cluster during -- $(MAKE) vllm-tests

chaos: ## Inject FAULTS (100) faults by SEED (1) during runs, and compare with calm runs
	hack/cluster during -- $(MAKE) chaos-run

chaos-run:
	@$(MAKE) -j4 images demo-assets
	BENCHGATE_CHAOS_SEED=$(or $(SEED),1) BENCHGATE_CHAOS_FAULTS=$(or $(FAULTS),100) \
		$(IN_CLUSTER) pytest tests/cluster/test_chaos.py

bench: ## Measure the speed and scale targets, or only CASES; needs BENCHGATE_TEST_DATA
	@: $${BENCHGATE_TEST_DATA:?set it to the folder that holds swe-bench/runnable.json}
	hack/cluster during -- $(MAKE) bench-run

bench-run:
	hack/tools oracles
	@$(MAKE) -j4 images model
	$(if $(filter grading overhead,$(or $(CASES),grading)),$(BIN)/python -m tests.standins --all)
	$(IN_CLUSTER) python -m benchmarks.performance $(CASES)

demo: ## Run examples/ and verify the receipts: on the cluster, or with no cluster if it cannot start or DEMO=local
	@if [[ "$(DEMO)" != local ]] && hack/cluster preflight 2>/dev/null; then $(MAKE) cluster-demo; else $(MAKE) local-demo; fi

local-demo: venv
	@$(BIN)/python -m hack.demo_local

cluster-demo:
	@$(MAKE) -j4 images demo-assets
	@$(IN_CLUSTER) python -m hack.demo
	@echo
	@echo "The cluster is still up. Look around: hack/cluster exec -- kubectl get benchmarkruns -A"
	@echo "Stop it: make cluster-down"

cluster-up: ## Start the development cluster
	@hack/cluster up

cluster-down: ## Stop it, and remove all but the cache
	@hack/cluster down

images: cluster-up build-images ## Build the images and load them into the cluster
	@$(BIN)/python -m hack.imaging

demo-assets: cluster-up model suites ## Build the demo's suites and models, and load the task images
	@hack/demo-assets load

push: ## Build the product's images on their public bases, and push them to REGISTRY
	@hack/push "$(REGISTRY)"

crds: venv ## Regenerate crds/ from the pydantic models
	$(BIN)/python hack/crds.py

dashboards: venv ## Regenerate the chart's Grafana dashboards
	$(BIN)/python -m hack.dashboards

pins: venv ## Recompile requirements/*.txt; UPGRADE=1 moves to the newest releases
	hack/pins $(if $(UPGRADE),--upgrade)

venv clients:
	@hack/tools $@

node:
	@hack/cluster preflight
	@hack/tools node

build-images: venv clients node
	@$(BIN)/python -m hack.imaging --build

model: venv node
	@hack/demo-assets model

suites: venv node
	@hack/demo-assets suites

standins: cluster-up
	@$(if $(BENCHGATE_TEST_DATA),$(BIN)/python -m tests.standins --quick,echo "BENCHGATE_TEST_DATA is not set: no stand-in images")

cluster-tests:
	@$(MAKE) -j4 images demo-assets standins
	$(IN_CLUSTER) pytest tests/cluster
	$(IN_CLUSTER) pytest tests/hack/cluster

instance-tests: images
	$(BIN)/python -m tests.standins --all
	BENCHGATE_INSTANCES=all $(IN_CLUSTER) pytest tests/cluster/test_instances.py

vllm-tests: images demo-assets
	$(BIN)/python -m hack.imaging vllm-cpu
	BENCHGATE_VLLM_IMAGE=localhost/benchgate/vllm-cpu:dev $(IN_CLUSTER) pytest tests/cluster/test_vllm.py

# Every target does its own set-up. docs/development/test-cluster.md describes the cluster.
.PHONY: help demo web bench chaos test slow lint docs reference unit docker interop up cluster image push down crds models postgres promtool aegra langgraph-dev mitmproxy
.PHONY: venv venv-demo venv-bench needs-demo needs-test needs-lint needs-unit
.NOTPARALLEL:

export HF_HUB_DISABLE_TELEMETRY := 1
export LANGSMITH_TRACING := false
export LANGCHAIN_TRACING_V2 := false

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-9s %s\n", $$1, $$2}' Makefile

demo: needs-demo venv-demo ## Run an agent that works in a Pod of its own
	@examples/coder/demo.sh

web: venv-demo ## Run the example web app, with a scripted model or against THREADYARD_URL
	@examples/web/start.sh

test: needs-test venv ## Run the checks and tests, the cluster lane among them
	@MEANWHILE="lint unit" AFTER_IMAGES=docker kind/test

slow: venv ## Run the tests that are too long for make test
	@MARKED=slow $(MAKE) unit
	@MARKED=slow kind/test

bench: venv aegra langgraph-dev ## Measure speed against its targets, on the test cluster
	@# On the same Python as Aegra: an optimised 3.12, as the image has.
	@PYTHON=$(CURDIR)/.tools/python-3.12/bin/python $(MAKE) venv-bench up postgres
	@kind/run python -m benchmarks --chart docs/benchmarks.svg

chaos: venv postgres $(if $(CLUSTER),up) ## Inject FAULTS (1000) faults under load, drawn from SEED, and check that nothing is lost
	@$(if $(CLUSTER),kind/run) .venv/bin/python -m tests.chaos $(if $(CLUSTER),--cluster) $(SEED:%=--seed %) $(FAULTS:%=--faults %)

lint: needs-lint venv mitmproxy docs ## Check style, types, imports, shell, workflows and the manual
	@.ci/lint.sh

docs: venv ## Build the manual into site/, and fail on a broken link or a page that is not in mkdocs.yml
	@NO_MKDOCS_2_WARNING=1 .venv/bin/mkdocs build --strict

reference: venv ## Generate the manual's reference pages from the source
	@PYTHONPATH=.ci .venv/bin/python -m manual docs/reference

unit: needs-unit venv mitmproxy postgres promtool ## Run the tests that need no cluster
	@# With PYTHONDONTWRITEBYTECODE set, every process that a test starts would compile the source again.
	@.venv/bin/python -m compileall -q -x /templates/ runtime operator
	@PATH="$(CURDIR)/.venv/bin:$(CURDIR)/.tools/prometheus/usr/bin:$$PATH" pytest --ignore tests/cluster \
		-m "$${MARKED:-not slow}" --numprocesses 3 --dist loadfile --no-loadscope-reorder

docker: venv ## Test the Docker provider, against an engine of its own
	@tests/docker/run

interop: venv ## Test the web app, and against llama.cpp and langgraph dev, which are large downloads
	@# The first test waits for npm to install the packages.
	@THREADYARD_TEST_WEB=1 .venv/bin/pytest tests/web --timeout 900
	@tests/interop/run

up: cluster ## Start the test cluster, with the newest images and the operator
	@kind/install

cluster: venv ## The same, without the operator
	@kind/up
	@kind/images/load

image: ## Rebuild the images that have changed and load them
	@kind/images/load

push: ## Build the image and push it to REGISTRY, for a cluster of your own
	@.ci/push.sh

down: ## Remove the test cluster and its images
	@kind/down

crds: venv ## Generate the CRDs from the models
	@.venv/bin/python -m threadyard.specs.crds crds charts/threadyard/files

models: venv ## Copy the model names that the pinned SDKs list
	@.venv/bin/python -m tests.agents.models.sdk_models

postgres:
	@.ci/postgres.sh

mitmproxy:
	@.ci/egress.sh

aegra:
	@benchmarks/langgraph/install-aegra.sh

langgraph-dev:
	@benchmarks/langgraph/install-dev.sh

promtool:
	@.ci/promtool.sh

needs-demo needs-test needs-lint needs-unit:
	@.ci/needs.sh $(@:needs-%=%)

venv:
	@.ci/venv.sh dev

venv-demo venv-bench:
	@.ci/venv.sh $(@:venv-%=%)

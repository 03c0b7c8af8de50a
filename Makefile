# Needs Rust, a C compiler, make and Python 3. The rest is installed, pinned, into $(DROVER_TOOLS).
export DROVER_TOOLS ?= $(CURDIR)/.tools
export SAM_CLI_TELEMETRY := 0

TARGET := $(or $(CARGO_TARGET_DIR),target)
# Always the whole workspace: any other selection resolves other features, and compiles the AWS SDK again.
WORKSPACE := --workspace --locked
# As `cargo run` would, which cannot be given the whole workspace.
RUN := CARGO_MANIFEST_DIR="$(CURDIR)/tests" $(TARGET)/debug

SAM := PATH="$(DROVER_TOOLS)/deploy/bin:$$PATH" sam
# As `drover init` or a guided deploy saved them.
ARCHITECTURE ?= $(if $(shell grep 'Architecture=[\"]*arm64' samconfig.toml),arm64,x86_64)
REGION ?= $(shell sed -n 's/^region = //p' samconfig.toml | head -1)
PROFILE ?= $(shell sed -n 's/^profile = //p' samconfig.toml | head -1)
# The tests mostly wait. This is the most that run at once: tests/src/admission.rs starts fewer on a busy machine.
export RUST_TEST_THREADS ?= $(shell cores=$$(nproc); expr $$cores \* 2 + 12)

.PHONY: help demo test test-real test-sam test-stack sandbox faults bench lint build cli package deploy uninstall binaries tools root

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

demo: tools binaries ## Watch Drover look after a cluster on this machine
	@$(RUN)/demo

# Several control planes run at once. They cost less if each has one thread, and memory to spare.
test: export GOGC := 400
test: export GOMAXPROCS := 1
test: tools binaries ## Run every test, or those whose name holds ONLY=...
	@rm -f $(TARGET)/debug/used-rights.txt
	cargo test $(WORKSPACE) --no-fail-fast -- $(ONLY)
	@test -n "$(ONLY)" || cargo test $(WORKSPACE) --test suite -- --ignored stack::access

# One at a time, since each starts up to eight nodes.
test-real: export GOGC := 400
test-real: root tools debian.installed binaries ## Run the tests on real nodes, or those whose name holds ONLY=...; needs root
	cargo test $(WORKSPACE) --test real -- --test-threads=1 $(ONLY)

test-sam: tools binaries deploy.installed ## Run each packaged function with `sam local invoke`; needs Docker
	cargo test $(WORKSPACE) --test suite -- --ignored stack::local

test-stack: tools binaries deploy.installed emulator.installed ## Create, update and delete the stack in an emulator of CloudFormation
	cargo test $(WORKSPACE) --test suite -- --ignored stack::emulated

sandbox: tools binaries deploy.installed ## Leave a populated sandbox up, for the drover command, SAM, cargo-lambda and kubectl
	@$(RUN)/sandbox

faults: tools binaries ## Try every fault at every call, or those whose name holds ONLY=...
	@$(RUN)/faults $(ONLY)

# Only the benchmark `replacement` runs real nodes.
REAL_NODES := $(if $(filter-out replacement,$(ONLY)),,root)
# RKE2 has had no etcd older than 3.5 for years, and conda-forge has only 3.4.
bench: export DROVER_ETCD ?= $(DROVER_TOOLS)/debian/usr/bin/etcd
bench: $(REAL_NODES) debian.installed tools binaries bench.installed functions.packaged ## Measure the packaged functions, or ONLY=one
	@DROVER_BINARIES="$(abspath $(TARGET))/lambda" $(RUN)/bench $(ONLY)

lint: lint.installed ## rustfmt, clippy, cfn-lint, ruff, mypy, and one TLS stack
	cargo fmt --all --check
	cargo clippy $(WORKSPACE) --all-targets -- -D warnings
	cargo clippy $(WORKSPACE) --test real -- -D warnings
	$(DROVER_TOOLS)/lint/bin/cfn-lint template.yaml --regions us-east-1 us-gov-west-1 cn-north-1
	$(DROVER_TOOLS)/lint/bin/ruff check tools
	$(DROVER_TOOLS)/lint/bin/ruff format --check tools
	$(DROVER_TOOLS)/lint/bin/mypy --strict tools
	@stack=$$(cargo tree $(WORKSPACE) --prefix none | cut -d' ' -f1,2 | sort -u | \
		grep -E '^(aws-lc-rs|hyper|openssl|ring|rustls) ' | cut -d' ' -f1 | xargs); \
		test "$$stack" = "hyper ring rustls" || { echo "Expected one hyper, ring and rustls, found: $$stack"; exit 1; }

build: deploy.installed ## Build the functions for Lambda with SAM
	@test -d $(TARGET)/lambda || echo "The first build for Lambda compiles the AWS SDK with optimisation: about half an hour."
	$(SAM) build --parameter-overrides Architecture=$(ARCHITECTURE)

cli: ## Build the drover command
	cargo build --locked --package drover-cli --profile cli

package: functions.packaged cli ## Write the drover command, and zips and a template that deploy with no Rust, to dist/
	install $(TARGET)/cli/drover dist/

functions.packaged: build
	tools/package.sh $(TARGET)/lambda dist $(ARCHITECTURE)

deploy: functions.packaged ## Deploy to the AWS account in use; without `drover init` first, it asks for every parameter
	$(SAM) deploy --template-file dist/template.yaml --config-file "$(CURDIR)/samconfig.toml" \
		$(if $(shell grep '^stack_name' samconfig.toml),,--guided) $(OPTIONS)

uninstall: cli ## Remove STACK=<name> from the AWS account in use, in the safe order
	$(TARGET)/cli/drover uninstall $(STACK) $(REGION:%=--region %) $(PROFILE:%=--profile %) $(OPTIONS)

binaries:
	@ls $(TARGET)/debug/deps/libaws_sdk_ec2-*.rlib >/dev/null 2>&1 || \
		echo "The first build compiles the AWS SDK: about 15 minutes and 9 GB of memory. Later ones take seconds."
	cargo build $(WORKSPACE) --bins

root:
	@test "$$(id -u)" = 0 || { echo "Real nodes need root, to make namespaces and cgroups. See docs/real-nodes.md."; exit 1; }

tools: conda.installed sandbox.installed ## Install what the sandbox runs

# Each folder of tools keeps a copy of the list it was installed from, so a changed pin installs it anew.
current = cmp -s tools/$(1).txt $(DROVER_TOOLS)/$(1)/installed
record = cp tools/$(1).txt $(DROVER_TOOLS)/$(1)/installed
from_conda = echo "Installing $$(xargs <tools/$(1).txt)" && \
	$(DROVER_TOOLS)/rattler/bin/python tools/conda.py tools/$(1).txt $(DROVER_TOOLS)/$(1) && $(call record,$(1))
from_pypi = echo "Installing $$(xargs <tools/$(1).txt)" && $(2) -m venv --clear $(DROVER_TOOLS)/$(1) && \
	$(DROVER_TOOLS)/$(1)/bin/pip install --quiet --requirement tools/$(1).txt && $(call record,$(1))

conda.installed: rattler.installed
	@$(call current,conda) || { $(call from_conda,conda); }

# moto and the AWS CLI use much of the tests' processor time, so they run on a Python that is known to be an optimised build.
python.installed: rattler.installed
	@$(call current,python) || { rm -f $(DROVER_TOOLS)/sandbox/installed && $(call from_conda,python); }

sandbox.installed: python.installed
	@$(call current,sandbox) || { $(call from_pypi,sandbox,$(DROVER_TOOLS)/python/bin/python); }

debian.installed:
	@$(call current,debian) || { echo "Unpacking $$(xargs <tools/debian.txt)" && \
		python3 tools/debian.py tools/debian.txt $(DROVER_TOOLS)/debian && $(call record,debian); }

%.installed:
	@$(call current,$*) || { $(call from_pypi,$*,python3); }

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
FUZZTIME ?= 10m
SLUICE_CACHE ?= $(CURDIR)/.cache

STACK := go run ./test/stack/cmd/stack
LINT_VERSION := 2.12.2
LINT_DIR := $(abspath $(SLUICE_CACHE))/golangci-lint-$(LINT_VERSION)
# The linter's cache holds paths, so checkouts must not share it.
LINT_CACHE := $(CURDIR)/.cache/lint
LINT := $(LINT_DIR)/bin/golangci-lint
PYTHON_LINT := $(abspath $(SLUICE_CACHE))/python-lint/bin

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
HELM_VERSION := 4.2.0
HELM_DIR := $(abspath $(SLUICE_CACHE))/kubernetes-helm-$(HELM_VERSION)
HELM := $(HELM_DIR)/bin/helm
# Helm wants a semantic version, which a checkout without a tag lacks.
CHART_VERSION = $(shell echo '$(VERSION)' | sed -E 's/^v([0-9])/\1/; /^[0-9]+\.[0-9]+\.[0-9]+(-|$$)/!s/^/0.0.0-g/')

.PHONY: build dist generate test test-dist lint demo demo-dapr up down bench chaos fuzz

build:
	CGO_ENABLED=0 go build -ldflags "-X main.version=$(VERSION)" -o bin/sluice ./app/cmd/sluice

# test-dist clears these, to share the build cache of the other tests.
DIST_FLAGS ?= CGO_ENABLED=0 GOFLAGS=-trimpath
dist: $(HELM)
	mkdir -p $(DIST)
	rm -f $(DIST)/sluice_*.tar.gz $(DIST)/sluice-*.tgz
	set -e; for platform in $(PLATFORMS); do \
	  os=$${platform%/*} arch=$${platform#*/}; name=sluice_$(VERSION)_$${os}_$$arch; \
	  $(DIST_FLAGS) GOOS=$$os GOARCH=$$arch go build -ldflags "-s -w -X main.version=$(VERSION)" -o $(DIST)/$$name/sluice ./app/cmd/sluice; \
	  cp -R LICENSE README.md CHANGELOG.md docs $(DIST)/$$name; \
	  mkdir -p $(DIST)/$$name/components; cp components/*.yaml $(DIST)/$$name/components; \
	  sed '1s/ *(.*//; s|\./bin/sluice|./sluice|' dapr.yaml > $(DIST)/$$name/dapr.yaml; \
	  tar -czf $(DIST)/$$name.tar.gz -C $(DIST) $$name; rm -r $(DIST)/$$name; \
	done
	$(HELM) package deploy/helm --version $(CHART_VERSION) --app-version $(VERSION) --destination $(DIST)
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) sluice_*.tar.gz sluice-*.tgz > SHA256SUMS

generate:
	go test ./app/internal/config -run Generated -update

# The test cache cannot see the binary or the servers: hence -count=1. The tests mostly wait, so more run at once than there are cores.
test:
	$(STACK) install
	go build $(if $(filter 1,$(RACE)),-race) -o bin/sluice-test ./app/cmd/sluice
	SLUICE_BINARY=$(CURDIR)/bin/sluice-test $(STACK) with -- go test -count=1 -p 3 -parallel 5 $(if $(filter 1,$(RACE)),-race -timeout 30m) ./...

# Runs the bridge from this machine's archive, and from "go install" in a clone of the last commit.
test-dist:
	$(STACK) install
	$(STACK) with -- go test -count=1 -tags long -timeout 30m -run Outside ./test/e2e/deploy

lint: $(LINT) $(HELM) $(PYTHON_LINT)/mypy
	GOLANGCI_LINT_CACHE=$(LINT_CACHE) $(LINT) run --build-tags long
	go vet -tags long ./...
	$(HELM) lint --strict deploy/helm
	cd app/internal/dashboard && npm ci --no-audit --no-fund && npm run lint
	$(PYTHON_LINT)/ruff check --no-cache examples test
	$(PYTHON_LINT)/mypy --strict --cache-dir /dev/null examples

$(PYTHON_LINT)/mypy:
	python3 -m venv $(dir $(PYTHON_LINT))
	$(PYTHON_LINT)/pip install -q ruff==0.16.9 mypy==2.3.0

$(LINT):
	if command -v micromamba >/dev/null; \
	then micromamba create -q -y -p $(LINT_DIR) -c conda-forge golangci-lint=$(LINT_VERSION); \
	else GOBIN=$(LINT_DIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); fi

# The tests share this folder, and take the marker to mean that it is complete.
$(HELM):
	if command -v micromamba >/dev/null; \
	then micromamba create -q -y -p $(HELM_DIR) -c conda-forge kubernetes-helm=$(HELM_VERSION); \
	else GOBIN=$(HELM_DIR)/bin go install helm.sh/helm/v4/cmd/helm@v$(HELM_VERSION); fi
	touch $(HELM_DIR)/.installed

demo: build
	SLUICE_BINARY=$(CURDIR)/bin/sluice go run ./test/demo

demo-dapr: build
	SLUICE_BINARY=$(CURDIR)/bin/sluice go run ./test/demo -dapr

up down:
	$(STACK) $@

bench: build
	SLUICE_BINARY=$${SLUICE_BINARY:-$(CURDIR)/bin/sluice} go run ./test/bench $(ARGS)

chaos:
	$(STACK) install
	$(STACK) with -- go test -count=1 -tags long -parallel 16 -timeout 120m -v ./test/chaos $(ARGS)
	$(STACK) with -- go test -count=1 -tags long -p 1 -timeout 30m -v ./components/kafkatxn ./app/internal/source/rabbitmq
	$(STACK) with -- go test -count=1 -tags long -v -run BetweenTwoClusters ./test/e2e

# go test fuzzes one target at a time.
fuzz:
	grep -r -o --include='*_test.go' '^func Fuzz[[:alnum:]_]*' app components test | while read -r file target; do \
	  echo "$$target"; \
	  go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 0 "./$${file%/*}" || exit; \
	done

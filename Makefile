VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
FUZZTIME ?= 10m
SLUICE_CACHE ?= $(CURDIR)/.cache

STACK := go run ./test/stack/cmd/stack
LINT_VERSION := 2.12.2
LINT_DIR := $(abspath $(SLUICE_CACHE))/golangci-lint-$(LINT_VERSION)
# The linter's cache holds paths, so checkouts must not share it.
LINT_CACHE := $(CURDIR)/.cache/lint
LINT := $(LINT_DIR)/bin/golangci-lint

.PHONY: build test lint demo demo-dapr up down bench chaos fuzz

build:
	CGO_ENABLED=0 go build -ldflags "-X main.version=$(VERSION)" -o bin/sluice ./app/cmd/sluice

# Tests build sluice themselves, which the test cache cannot see: hence -count=1.
test:
	$(STACK) install
	$(STACK) with -- go test -count=1 $(if $(filter 1,$(RACE)),-race -timeout 30m) ./...

lint: $(LINT)
	GOLANGCI_LINT_CACHE=$(LINT_CACHE) $(LINT) run --build-tags long
	go vet -tags long ./...

$(LINT):
	if command -v micromamba >/dev/null; \
	then micromamba create -q -y -p $(LINT_DIR) -c conda-forge golangci-lint=$(LINT_VERSION); \
	else GOBIN=$(LINT_DIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); fi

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
	$(STACK) with -- go test -count=1 -tags long -p 1 -timeout 120m -v ./test/chaos ./app/internal/source/rabbitmq

# go test fuzzes one target at a time.
fuzz:
	grep -r -o --include='*_test.go' '^func Fuzz[[:alnum:]_]*' app components test | while read -r file target; do \
	  echo "$$target"; \
	  go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 0 "./$${file%/*}" || exit; \
	done

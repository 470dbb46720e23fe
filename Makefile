export CGO_ENABLED := 0
# Every go command below gets the same flags, so that they share one build cache.
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath)

RIG := go run ./internal/rig/cmd
# Cluster tests mostly wait, so more of them run at once than there are processors.
TEST := go test -count=1 -p 3 -parallel 6 -timeout 30m
PACKAGES ?= ./...

.PHONY: build test test-short vet lint generate cluster clean help

build: ## Build bin/kubepkg
	go build -ldflags '-s -w' -o bin/ ./cmd/kubepkg

test: ## Run all tests, on one throwaway cluster (PACKAGES=./internal/e2e RUN=Rollback picks some)
	$(RIG)/cluster $(TEST) $(if $(RUN),-run '$(RUN)') $(PACKAGES)

test-short: ## Run the tests that need no cluster
	$(TEST) -short $(PACKAGES)

vet:
	go vet ./...

lint: ## Run golangci-lint
	linter=$$($(RIG)/tool golangci-lint) && "$$linter" run

generate: ## Write the generated code, CRDs and references again
	generator=$$($(RIG)/tool controller-gen) && PATH="$$(dirname "$$generator"):$$PATH" go generate ./...

cluster: ## Run a throwaway cluster until Ctrl-C
	$(RIG)/cluster

clean: ## Remove what was built
	rm -rf bin dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

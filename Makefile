export CGO_ENABLED := 0
# Every go command below gets the same flags, so that they share one build cache.
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath)

# KUBERNETES=1.29 gives the throwaway clusters another version.
export KUBEPKG_TEST_KUBERNETES := $(KUBERNETES)

RIG := go run ./internal/rig/cmd
# Cluster tests mostly wait, so more of them run at once than there are processors.
TEST := go test -count=1 -p 3 -parallel 6 -timeout 30m
PACKAGES ?= ./...
# The race detector needs cgo. It slows everything several times, so others' large charts are left out.
RACE = $(RIG)/cluster env CGO_ENABLED=1 KUBEPKG_TEST_DATA= $(TEST) -race -vet=off
# The files of internal/e2e that test the operator and the runner, where kubepkg does most at once.
RACE_FILES := operator operatorflags fleet install upgrade crash readiness
# Without VERSION, Go names a build after the tag or the commit, and adds +dirty if files have changed.
RELEASE = $(RIG)/release -version '$(VERSION)'

.PHONY: build demo demo-clean bench test test-slow update-stories sweep real-charts walk oracle fuzz test-short test-compat test-race test-containers image dist vet lint generate cluster clean help

build: ## Build bin/kubepkg
	go build -buildvcs=auto -ldflags '-s -w -X github.com/kubepkg/kubepkg/internal/version.release=$(VERSION)' -o bin/ ./cmd/kubepkg

demo: build ## Install from an example repository into a throwaway cluster, which stays up
	$(RIG)/demo

demo-clean: ## Stop the demo's cluster and remove its files
	rm -rf .demo

bench: build ## Measure kubepkg beside its peers (SUITES="catalog platform" picks some)
	$(RIG)/bench $(SUITES)

# These start clusters of their own, build programs or wait for long, so make test leaves them to make test-slow.
SLOW_FILES := operator operatorfaults operatorisolation operatorupgrades fleet fleetsteering imagepolicy monitoring realcharts
SLOW = TestTheGuides TestTheManualsRolesSuffice TestScenarioBigRelease TestDeletingOurOtherCRDsRemovesAndReconfiguresNothing TestWalk \
	TestAnArchiveRunsOutsideTheCheckoutAndAgreesOnItsVersion $(shell grep -ho '^func Test[[:alnum:]]*' $(SLOW_FILES:%=internal/e2e/%_test.go) | cut -c6-)
SLOW_TESTS = ^($(subst $() ,|,$(strip $(SLOW))))$$

test: ## Run all tests but the slow ones, on one throwaway cluster (PACKAGES=./internal/e2e RUN=Rollback picks some)
	@$(RIG)/cluster $(TEST) $(if $(RUN),-run '$(RUN)',-skip '$(SLOW_TESTS)') $(PACKAGES)

test-slow: ## Run the slow tests
	@$(RIG)/cluster $(TEST) -run '$(SLOW_TESTS)' ./internal/e2e/... ./internal/rig/cmd/release

update-stories: ## Write the expected output in testdata/stories again (RUN=rollback picks some)
	$(RIG)/cluster $(TEST) -run '^TestStories$$/$(RUN)' ./internal/e2e -update

test-short: ## Run the tests that need no cluster
	$(TEST) -short $(PACKAGES)

test-compat: ## Hold today's kubepkg to the released one, which it builds from the Git history (RUN= picks some)
	$(RIG)/cluster $(TEST) $(if $(RUN),-run '$(RUN)') ./internal/e2e/compat -compat
	$(if $(RUN),,$(RIG)/cluster $(TEST) -run TheReleasedProgram ./internal/e2e/walk -released)

test-race: ## Run the unit tests, and the operator's and the runner's end-to-end tests, under the race detector (needs a C compiler)
	packages=$$(go list ./...) && $(RACE) $$(echo "$$packages" | grep -v -e /internal/e2e -e /internal/rig/cmd)
	tests=$$(sed -n 's/^func \(Test[[:alnum:]]*\)(.*/\1/p' $(RACE_FILES:%=internal/e2e/%_test.go)) && \
		$(RACE) -run "^($$(echo $$tests | tr ' ' '|'))$$" ./internal/e2e

sweep: ## Stop the CLI, and the operator, at every write of an install, an upgrade, a rollback and a removal
	$(RIG)/cluster go test -count=1 -parallel 4 -timeout 2h -v -run 'TestACrashAtAnyWrite|TestRandomFaults' ./internal/e2e -sweep

real-charts: ## Install each chart in KUBEPKG_TEST_DATA from a Helm repository, a registry and its archive, compare with helm, and import them all
	go test -count=1 -timeout 1h -v -run '^Test(RealChartsFromEveryOrigin|ARealPlatformMovesIn)$$' ./internal/e2e -charts

walk: ## Take 250 random STEPS from each of 20 SEEDS (SEED= picks the first, RELEASED=1 the released kubepkg, REPLAY=FILE a failure's steps)
	$(RIG)/cluster go test -count=1 -parallel 4 -timeout 6h -v -run '^Test$(if $(REPLAY),Replay,Walk)$$' ./internal/e2e/walk \
		-seed $(or $(SEED),1) -seeds $(or $(SEEDS),$(if $(SEED),1,20)) -steps $(or $(STEPS),250) \
		$(if $(RELEASED),-released) $(if $(REPLAY),-replay '$(abspath $(REPLAY))' -transcript)

oracle: ## Take 500 generated histories with helm and with kubepkg, and compare (SEEDS= how many, SEED= the first, HELM= another helm)
	$(RIG)/cluster go test -count=1 -parallel 10 -timeout 6h -v -run '^TestHistoriesAgreeWithHelm$$' ./internal/e2e/oracle \
		-seed $(or $(SEED),1) -seeds $(or $(SEEDS),$(if $(SEED),1 -transcript,500)) $(if $(HELM),-helm '$(if $(findstring /,$(HELM)),$(abspath $(HELM)),$(HELM))')

# Go would spend up to a minute on shortening each new input, and so hardly try the slow targets.
fuzz: ## Run each fuzz target for five minutes (FUZZTIME= another time, PACKAGES= picks some)
	for package in $$(go list $(PACKAGES)); do \
		for target in $$(go test -short -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -short -run '^$$' -fuzz "^$$target$$" -fuzztime $(or $(FUZZTIME),5m) -fuzzminimizetime 20x $$package || exit; \
		done; \
	done

test-containers: ## Run the operator, the air gap and failing pods on real containers (needs root and cgroup v1)
	$(RIG)/release -version test -platforms linux/$$(go env GOARCH) -out bin/containers image
	go build -o bin/containers/ ./internal/rig/cmd/cluster
	go test -c -o bin/containers/suite ./internal/e2e/containers
	KUBEPKG_TEST_IMAGE=$(CURDIR)/bin/containers/image.tar internal/rig/containers/run bin/containers/cluster \
		bin/containers/suite -test.v -test.timeout 15m $(if $(RUN),-test.run '$(RUN)')

image: ## Build the operator's image as dist/image.tar, or push it with PUSH=REGISTRY/NAME:TAG
	$(RELEASE) -push '$(PUSH)' -platforms '$(or $(PLATFORMS),linux/$(shell go env GOARCH))' image

dist: ## Build archives for all PLATFORMS in dist/, with the operator's chart and checksums
	$(RELEASE) -platforms '$(or $(PLATFORMS),$(foreach os,linux darwin windows,$(os)/amd64 $(os)/arm64))' archives

vet: ## Run go vet, and check that go.mod is tidy
	go vet ./...
	go mod tidy -diff

lint: ## Run golangci-lint
	linter=$$($(RIG)/tool golangci-lint) && "$$linter" run

generate: ## Write the generated code, CRDs and references again
	generator=$$($(RIG)/tool controller-gen) && PATH="$$(dirname "$$generator"):$$PATH" go generate ./...

cluster: ## Run a throwaway cluster until Ctrl-C
	$(RIG)/cluster

clean: demo-clean ## Remove what was built
	rm -rf bin dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## /{printf "%-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

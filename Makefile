# docs/testing.md, docs/images.md and docs/releases.md describe these targets.
TOOLS := $(CURDIR)/.tools/kube
export PATH := $(TOOLS)/bin:$(PATH)

# The packages that have tests which make test leaves out.
TAGGED = $(sort $(dir $(shell grep -rlE --include='*_test.go' --exclude-dir=.tools '^//go:build.*e2e' .)))

# A starved cluster loses queries, so only scenarios that count none run three at a time.
LIGHT_SCENARIOS = TestDoctor|TestInspect|TestKops|TestStockEngine|TestRelease
# CI has no time for these. It runs every other scenario, new ones included.
LONG_SCENARIOS = TestOldCoreDNS|TestNodeLocal|TestRKE|TestLargeCluster|TestMovingFromCoreDNS|TestEarlierOperators

ARCH ?= amd64,arm64

.PHONY: build image release test lint e2e e2e-cluster e2e-scenarios e2e-all-scenarios differential lab root

build:
	CGO_ENABLED=0 go build -o keeldns ./cmd/keeldns

image:
	go run ./tools/image -name "$(IMAGE)" -arch "$(ARCH)" -o bin/keeldns-image.tar -push="$(or $(PUSH),0)"

release:
	go run ./tools/release -image "$(IMAGE)" -vulndb "$(VULNDB)" -o bin/release

test:
	go test ./...
	go test -tags portable ./internal/tcp ./internal/udp # The sockets of systems other than Linux.

lint:
	golangci-lint run --build-tags e2e ./...
	go vet ./...
	go vet -tags pod ./cmd/keeldns
	GOOS=darwin go vet -tags pod ./cmd/keeldns

e2e: root $(TOOLS)/bin/tofu build lab
	go test -tags e2e -timeout 20m $(filter-out ./test/e2e/ ./test/e2e/scenario/%,$(TAGGED))
	bin/lab conform -repeat 3 -v -server ./keeldns test/cases
	$(MAKE) e2e-cluster
	$(MAKE) e2e-scenarios

# These count lost queries, so no other package's tests may run beside them.
e2e-cluster: root $(TOOLS)/bin/tofu
	go test -tags e2e -count 1 -timeout 20m ./test/e2e $(ARGS)

e2e-scenarios: root $(TOOLS)/bin/tofu
	go test -tags e2e -count 1 -p 3 ./test/e2e/scenario/... -run '^($(LIGHT_SCENARIOS))$$' $(ARGS)
	go test -tags e2e -count 1 -p 2 ./test/e2e/scenario/... -skip '^($(LIGHT_SCENARIOS)|$(LONG_SCENARIOS))$$' $(ARGS)

e2e-all-scenarios: root $(TOOLS)/bin/tofu
	go test -tags e2e -count 1 -timeout 30m -p 1 -parallel 1 ./test/e2e/scenario/... $(ARGS)

differential: root $(TOOLS)/bin/tofu build lab
	bin/lab differential -server ./keeldns $(ARGS)

lab:
	CGO_ENABLED=0 go build -o bin/lab ./test/lab

root:
	@test "$$(uname -s) $$(id -u)" = "Linux 0" || { echo "This target needs root on Linux, to make network namespaces." >&2; exit 1; }
	@command -v ip >/dev/null || { echo "This target needs the ip command: install iproute2." >&2; exit 1; }

$(TOOLS)/bin/tofu:
	@command -v micromamba >/dev/null || { \
		echo "This target needs etcd, Kubernetes, helm and OpenTofu. Install micromamba, which gets them from conda-forge," >&2; \
		echo "or put them in $(TOOLS)/bin yourself." >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(TOOLS)" --channel conda-forge 'kubernetes-server=1.34' 'kubernetes-client=1.34' etcd \
		coredns kubernetes-helm opentofu terraform-provider-helm terraform-provider-kubernetes prometheus
	@# It is an old release, and must not stand in for the CoreDNS that benchmarks compare with.
	mv "$(TOOLS)/bin/coredns" "$(TOOLS)/bin/stock-coredns"

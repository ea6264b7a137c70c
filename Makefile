# docs/testing.md describes these targets.
TOOLS := $(CURDIR)/.tools/kube
export PATH := $(TOOLS)/bin:$(PATH)

.PHONY: build test lint e2e differential lab root

build:
	CGO_ENABLED=0 go build -o keeldns ./cmd/keeldns

test:
	go test ./...

lint:
	golangci-lint run --build-tags e2e ./...
	go vet ./...
	GOOS=darwin go vet ./...

e2e: root $(TOOLS)/bin/kube-apiserver build lab
	go test -tags e2e -timeout 20m ./...
	bin/lab conform -repeat 3 -v -server ./keeldns test/cases

differential: root $(TOOLS)/bin/kube-apiserver build lab
	bin/lab differential -server ./keeldns $(ARGS)

lab:
	CGO_ENABLED=0 go build -o bin/lab ./test/lab

root:
	@test "$$(uname -s) $$(id -u)" = "Linux 0" || { echo "This target needs root on Linux, to make network namespaces." >&2; exit 1; }
	@command -v ip >/dev/null || { echo "This target needs the ip command: install iproute2." >&2; exit 1; }

$(TOOLS)/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { \
		echo "This target needs etcd and the Kubernetes programs. Install micromamba, which gets them from conda-forge," >&2; \
		echo "or put them in $(TOOLS)/bin yourself." >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(TOOLS)" --channel conda-forge 'kubernetes-server=1.34' 'kubernetes-client=1.34' etcd

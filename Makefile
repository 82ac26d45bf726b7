# docs/development.md describes the targets.

PKG ?= ./...

# Go compiles every dependency anew for each mix of these settings, so all
# targets share one: static, or with RACE=1 the race detector's.
ifeq ($(RACE),1)
export CGO_ENABLED := 1
export GOFLAGS := $(filter-out -race,$(shell go env GOFLAGS)) -race
COMPILER := race
else
export CGO_ENABLED := 0
endif

ifneq ($(shell id -u),0)
AS_ROOT := sudo env "PATH=$$PATH" "GOFLAGS=$$GOFLAGS" CGO_ENABLED=$(CGO_ENABLED)
endif

.PHONY: build run demo test test-real test-slow lint generate bench chaos dist clean postgres compiler

build: compiler
	go build -o bin/ ./cmd/... ./test/fakecompute/cmd/fake-compute

run: postgres build
	bin/candor run examples/hello.yaml

demo: postgres build
	PATH="$(CURDIR)/bin:$$PATH" scripts/demo $(ARGS)

# Vetting is lint's job; here it would analyse every dependency a second time.
test: postgres compiler
	go test -vet=off -timeout 30m $(ARGS) $(PKG)

test-real: compiler
	$(AS_ROOT) scripts/test-real $(PKG)

test-slow: compiler
	$(AS_ROOT) scripts/test-slow $(ARGS)

lint: compiler
	scripts/lint

generate:
	go generate ./...

bench: build
	@scripts/install bench
	$(AS_ROOT) python3 -B -m bench $(ARGS)

chaos: postgres compiler
	go mod download
	$(AS_ROOT) scripts/with-docker -- go test -tags real -vet=off -count=1 -timeout 0 -v -run '^TestChaos$$' ./test/e2e $(or $(ARGS),-faults 1000)

dist:
	GOFLAGS="$(shell go env GOFLAGS) -trimpath" scripts/dist dist

clean:
	rm -rf --one-file-system bin dist

postgres:
	@scripts/install run

compiler:
	@$(if $(COMPILER),scripts/install $(COMPILER),:)

# docs/development.md describes the targets.

PKG ?= ./...

GIVEN_FLAGS := $(shell go env GOFLAGS)

# Debug information takes a tenth of the compiler's time and much of the linker's. Inlining is
# left out of the two largest libraries, whose speed does not matter. A caller's own -gcflags turn this off.
ifeq ($(findstring -gcflags,$(GIVEN_FLAGS)),)
QUICK_FLAGS := -ldflags=-w -gcflags=all=-dwarf=false
QUICK_FLAGS += '-gcflags=cloud.google.com/go/compute/...=-dwarf=false -l' '-gcflags=k8s.io/...=-dwarf=false -l'
endif

# The compiler is a sixth quicker if it collects garbage less often. Candor itself must not inherit that.
QUICK_GO := GOGC=400 go

# Go compiles every dependency anew for each mix of these settings, so all
# targets share one: static, or with RACE=1 the race detector's.
ifeq ($(RACE),1)
export CGO_ENABLED := 1
export GOFLAGS := $(QUICK_FLAGS) $(filter-out -race,$(GIVEN_FLAGS)) -race
COMPILER := race
else
export CGO_ENABLED := 0
export GOFLAGS := $(QUICK_FLAGS) $(GIVEN_FLAGS)
endif

ifneq ($(shell id -u),0)
AS_ROOT := sudo env "PATH=$$PATH" "GOFLAGS=$$GOFLAGS" CGO_ENABLED=$(CGO_ENABLED)
endif

.PHONY: build install run demo test test-real test-slow lint generate bench chaos dist clean postgres compiler

build: compiler
	$(QUICK_GO) build -o bin/ ./cmd/... ./test/fakecompute/cmd/fake-compute

install: compiler
	$(QUICK_GO) install ./cmd/...

run: postgres compiler
	$(QUICK_GO) build -o bin/ ./cmd/...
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
	GOFLAGS="$(GIVEN_FLAGS) -trimpath" scripts/dist dist

clean:
	rm -rf --one-file-system bin dist

postgres:
	@scripts/install run

compiler:
	@$(if $(COMPILER),scripts/install $(COMPILER),:)

# Each goal first installs the Debian packages that it lacks.

PACKAGES := build-essential clang-22 llvm-22-dev lld-22 libclang-rt-22-dev z3 openmpi-bin
TEST_PACKAGES := iproute2 afl++ gnuplot-nox csmith libcsmith-dev chromium lcov gdb libc++-22-dev libc++abi-22-dev zip
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

.PHONY: build setup demo test lint reference install dist dist-check projects csmith

build: setup
	cargo build --release --locked

setup:
	@scripts/check-rust
	@scripts/install-packages $(PACKAGES)

# Fuzzes expat for half a minute.
demo: build
	examples/expat/demo $(TARGET)/release/unmaze $(TARGET)/demo

test:
	@scripts/check-rust
	@scripts/install-packages $(PACKAGES) $(TEST_PACKAGES)
	cargo test --workspace --locked --no-fail-fast

lint:
	@scripts/install-packages $(PACKAGES) python3-venv
	cargo fmt --check
	rustfmt --check --edition 2021 examples/rust/src/*.rs examples/rust/fuzz/fuzz_targets/*.rs
	cargo clippy --workspace --all-targets --locked -- -D warnings
	scripts/lint-python $(TARGET)/python

# Writes docs/reference.md from the command line's definitions.
reference: setup
	cargo run --quiet --locked --bin unmaze -- manual -o $(TARGET)/share
	cp $(TARGET)/share/doc/unmaze/docs/reference.md docs

# `doctor` checks the result, and makes the link `unmaze-c++`.
install: setup
	cargo install --locked --path crates/unmaze
	PATH="$${CARGO_INSTALL_ROOT:-$${CARGO_HOME:-$$HOME/.cargo}}/bin:$$PATH" unmaze doctor

# An archive, a .deb and an offline bundle, in target/dist.
dist: setup
	packaging/build $(TARGET)/dist
	packaging/bundle $(TARGET)/dist/unmaze_$(VERSION)_amd64.deb

# Installs them in a bare Debian, as root.
dist-check: dist
	@scripts/install-packages debootstrap
	packaging/check $(TARGET)/dist/unmaze-$(VERSION)-offline.tar

# Builds real projects with unmaze as their compiler, and runs their own tests.
projects: build
	scripts/build-projects $(TARGET)/release $(TARGET)/projects $(PROJECTS)

# Compares each body with clang's build, on random programs.
SEEDS ?= 1-500
csmith:
	@scripts/install-packages $(PACKAGES) $(TEST_PACKAGES)
	CSMITH_SEEDS=$(SEEDS) cargo test --release --locked --package unmaze --test cli csmith -- --nocapture

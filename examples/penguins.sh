#!/usr/bin/env bash
# Builds the command line, learns penguins' species from four rows in five, and scores the rest.
set -euo pipefail
cd "$(dirname "$0")/.."
boskage() { cargo run --quiet --release --locked --bin boskage -- "$@"; }

cargo build --release --locked --bin boskage
awk 'NR % 5 != 0' examples/penguins.csv | boskage train - --target species --output penguins.bsk
awk 'NR % 5 == 0 || NR == 1' examples/penguins.csv | boskage evaluate penguins.bsk - --target species

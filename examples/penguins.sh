#!/usr/bin/env bash
# Builds the command, trains a classifier of penguin species on 80% of the rows, and evaluates it on the rest.
set -euo pipefail
cd "$(dirname "$0")/.."
boskage() { cargo run --quiet --release --locked --bin boskage -- "$@"; }

cargo build --release --locked --bin boskage
awk 'NR % 5 != 0' examples/penguins.csv | boskage train - --target species --output penguins.bsk
awk 'NR % 5 == 0 || NR == 1' examples/penguins.csv | boskage evaluate penguins.bsk - --target species

"""Compiles and runs exported C. scripts/check-exports adds Clang, for this machine and for WebAssembly."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from awkward_models import CASES, calendar_case, case, id_case, in_seconds, rows

import boskage as bk

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1"]
CLANG = [sys.executable, "-m", "ziglang", "cc"]
COMPILERS = {"cc": ["cc"], "clang": CLANG, "webassembly": [*CLANG, "--target=wasm32-wasi"]}

# Each cell of its input ends with a NUL, and starts with a letter for its type. A row's offsets follow its
# columns.
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
extern const int boskage_columns, boskage_offsets, boskage_outputs;
int boskage_predict(const double *row, const double *offsets, double *predictions);
double boskage_category(int column, const char *text);

int main(void) {
    for (;;) {
        double row[100], predictions[100];
        for (int column = 0; column < boskage_columns + boskage_offsets; ++column) {
            char cell[200];
            for (int length = 0, byte = 1; byte != 0; cell[length++] = (char)byte) {
                if ((byte = getchar()) == EOF) return 0;
            }
            const char *const text = cell[0] == 'm' ? NULL : cell + 1;
            row[column] = cell[0] == 'n' ? strtod(text, NULL) : boskage_category(column, text);
        }
        const int status = boskage_predict(row, boskage_offsets ? row + boskage_columns : NULL, predictions);
        for (int output = 0; output < boskage_outputs; ++output) {
            printf("%.17g\n", status ? -status : predictions[output]);
        }
    }
}
"""


def run_webassembly(folder):
    import wasmtime

    store, system = wasmtime.Store(), wasmtime.WasiConfig()
    system.stdin_file, system.stdout_file = str(folder / "rows"), str(folder / "predictions")
    store.set_wasi(system)
    linker = wasmtime.Linker(store.engine)
    linker.define_wasi()
    module = wasmtime.Module.from_file(store.engine, folder / "program")
    linker.instantiate(store, module).exports(store)["_start"](store)
    return (folder / "predictions").read_bytes()


def cells_of(column):
    if column.dtype == object:
        return ["m" if pd.isna(text) else f"t{text}" for text in column]
    return [f"n{number!r}" for number in in_seconds(column).to_numpy(float, na_value=np.nan).tolist()]


@pytest.fixture(params=COMPILERS)
def predict(request, tmp_path):
    if request.param != "cc" and "BOSKAGE_TEST_CLANG" not in os.environ:
        pytest.skip("needs scripts/check-exports")

    def predict(model, x):
        model.save(tmp_path / "model.c", format="c")
        (tmp_path / "main.c").write_text(PROGRAM)
        subprocess.run(
            [*COMPILERS[request.param], *STRICT, "model.c", "main.c", "-lm", "-o", "program"],
            cwd=tmp_path,
            check=True,
        )
        by_row = zip(*(cells_of(x[name]) for name in x), strict=True)
        content = "".join(f"{cell}\0" for row in by_row for cell in row).encode()
        (tmp_path / "rows").write_bytes(content)
        if request.param == "webassembly":
            return np.array(run_webassembly(tmp_path).split(), float)
        return np.array(subprocess.check_output([tmp_path / "program"], input=content).split(), float)

    return predict


@pytest.mark.parametrize("name", CASES)
def test_the_program_predicts_as_the_model_does(predict, name):
    booster, x = case(name)
    np.testing.assert_allclose(predict(booster, x), booster.predict(x).ravel(), rtol=1e-12)


@pytest.mark.parametrize("make", [calendar_case, id_case])
def test_every_part_of_a_date_and_thousands_of_categories_give_the_same_bits(predict, make):
    booster, x = make()
    assert predict(booster, x).tolist() == booster.predict(x).tolist()


def test_offsets_and_infinities(predict, table):
    booster = bk.train({}, bk.Dataset(table.x, table.y, offset=table.y / 2), 20)
    x = np.where(np.abs(table.x) > 1.5, table.x * np.inf, table.x)
    found = predict(booster, pd.DataFrame(x).assign(offset=table.y))
    assert found.tolist() == booster.predict(x, offset=table.y).tolist()


def test_an_unknown_category_gives_its_column_if_the_model_refuses_them(predict):
    x, y = rows(500, seed=0)
    x = x[["flag", "town"]]
    booster = bk.train({"unknown_category": "error"}, bk.Dataset(x, y), 5)
    assert predict(booster, x).tolist() == booster.predict(x).tolist()
    assert predict(booster, x[:1].assign(town="Bergen").astype({"town": object})).tolist() == [-2]


def test_it_calls_no_allocator_and_its_names_take_a_prefix(tmp_path):
    case("vector softmax")[0].save(tmp_path / "model.c", format="c")
    subprocess.run(
        ["cc", *STRICT, "-fno-stack-protector", "-DBOSKAGE_PREFIX=risk", "-c", "model.c"],
        cwd=tmp_path,
        check=True,
    )
    lines = subprocess.check_output(["nm", "-g", tmp_path / "model.o"], text=True).splitlines()
    names = {line.split()[-1].lstrip("_") for line in lines}
    assert "risk_predict" in names
    assert {name for name in names if not name.startswith("risk_")} <= {
        "exp",
        "floor",
        "fmax",
        "strcmp",
        "memset",
        "bzero",
    }

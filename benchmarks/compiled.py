#!/usr/bin/env python3
"""Compares exported C with the C that TL2cgen writes for the same trees, in nanoseconds for one row.

    compiled.py [MODEL ...]

Both are compiled by `cc -O2`, and called from C for 20,000 different rows in turn. TL2cgen is timed with and
without its quantised thresholds, and the faster counts. It needs `pip install tl2cgen treelite lightgbm`.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import tl2cgen
import treelite

from measuring import print_header, print_row
from serving import MODELS, load_table, train

ROWS = 20_000
DEFAULT_MODELS = ["depth 4", "depth 6", "messy", "255 leaves"]

# It prints the nanoseconds of the best of five passes, and the sum of the predictions.
TIMER = """
#include <math.h>
#include <stdio.h>
#include <time.h>
static double rows[ROWS][COLUMNS];
#ifdef TL2CGEN
#include "header.h"
static double predict_row(const double *row) {
    union Entry entries[COLUMNS];
    double result = 0;
    for (int at = 0; at < COLUMNS; ++at) {
        if (isnan(row[at])) entries[at].missing = -1;
        else entries[at].fvalue = row[at];
    }
    return predict(entries, 0, &result), result;
}
#else
int boskage_predict(const double *row, const double *offsets, double *predictions);
static double predict_row(const double *row) {
    double result;
    return boskage_predict(row, NULL, &result), result;
}
#endif
int main(void) {
    double best = INFINITY, sum = 0;
    if (fread(rows, sizeof rows, 1, stdin) != 1) return 1;
    for (int pass = 0; pass < 5; ++pass) {
        const clock_t start = clock();
        sum = 0;
        for (int row = 0; row < ROWS; ++row) sum += predict_row(rows[row]);
        best = fmin(best, 1e9 * (clock() - start) / CLOCKS_PER_SEC / ROWS);
    }
    printf("%f %.17g", best, sum);
}
"""


def nanoseconds(folder: Path, rows: np.ndarray, expected_sum: float, *flags: str) -> float:
    (folder / "timer.c").write_text(TIMER)
    sizes = [f"-DROWS={len(rows)}", f"-DCOLUMNS={rows.shape[1]}"]
    subprocess.run(
        ["cc", "-O2", *sizes, *flags, *folder.glob("*.c"), "-lm", "-o", folder / "timer"], check=True
    )
    time, total = map(float, subprocess.check_output([folder / "timer"], input=rows.tobytes()).split())
    np.testing.assert_allclose(total, expected_sum, rtol=1e-6)
    return time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", default=DEFAULT_MODELS)
    print_header(["Model", "Boskage", "TL2cgen", "Speedup"])
    for name in parser.parse_args().models:
        x, y = load_table(MODELS[name].workload)
        booster, rows = train(MODELS[name], x[:100_000], y[:100_000]), np.ascontiguousarray(x[-ROWS:], float)
        total = booster.predict(rows).sum()
        with tempfile.TemporaryDirectory() as folder:
            booster.save(Path(folder, "model.c"), "c")
            booster.save(Path(folder, "model.txt"), "lightgbm")
            ours, theirs = nanoseconds(Path(folder), rows, total), np.inf
            trees = treelite.frontend.load_lightgbm_model(Path(folder, "model.txt"))
            for quantize in (0, 1):
                code = Path(folder, f"tl2cgen-{quantize}")
                tl2cgen.generate_c_code(trees, code, {"quantize": quantize})
                theirs = min(theirs, nanoseconds(code, rows, total, "-DTL2CGEN"))
        print_row([name, f"{ours:,.0f}", f"{theirs:,.0f}", f"**{theirs / ours:.1f}**"])


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Runs everyday scripts for XGBoost and LightGBM as they are, and then under `boskage.accel`.

    switching.py [--seeds 3] [SCRIPT...]

The scripts are in switch_scripts.py. Each runs in a process of its own, and is timed from the loaded table to
its held-out loss. The times are medians over the seeds, and the losses are means.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from measuring import print_header, print_row
from switch_scripts import SCRIPTS


def run(script: str, seed: int, *launcher: str) -> list[float]:
    """The seconds and the loss."""
    command = [
        sys.executable,
        *launcher,
        str(Path(__file__).with_name("switch_scripts.py")),
        script,
        str(seed),
    ]
    return list(json.loads(subprocess.check_output(command, text=True).splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scripts", nargs="*", default=list(SCRIPTS))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print_header(["Script", "Seconds before", "After", "Speedup", "Loss before", "After"])
    for script in args.scripts:
        results = np.array(
            [[run(script, seed), run(script, seed, "-m", "boskage.accel")] for seed in range(args.seeds)]
        )
        (before, after), losses = np.median(results[:, :, 0], axis=0), results[:, :, 1].mean(axis=0)
        times = f"{before:.2f}", f"{after:.2f}", f"{before / after:.1f}"
        print_row([f"`{script}`", *times, *(f"{loss:.5g}" for loss in losses)])


if __name__ == "__main__":
    main()

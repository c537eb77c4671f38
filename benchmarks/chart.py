#!/usr/bin/env python3
"""Turns the files that `race.py --save` wrote into Markdown tables and a chart.

    chart.py cpu.jsonl gpu.jsonl --chart ../docs/race.png

Each file gives one table, and one panel of the chart.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from measuring import print_header, print_row
from race import speedup

# One line of a file: a workload, the fields of its `Job`, and each library's "results".
Record = dict[str, Any]
OTHER_LIBRARIES = {
    "xgboost": "XGBoost",
    "lightgbm": "LightGBM",
    "lightgbm-quant": "LightGBM, quantised",
    "bonsai": "bonsai",
    "hessboost": "hessboost",
    "falcata": "Falcata",
    "falcata-quant": "Falcata, quantised",
}
GROWTH_NAMES = {"depth": "depth-wise", "leaf": "leaf-wise"}


def memory_cell(record: Record, figure: str) -> str:
    """Boskage's figure, with the lowest of the other libraries' in brackets."""
    results = record["results"]
    others = [results[name][figure] for name in OTHER_LIBRARIES if figure in results.get(name, {})]
    lowest = round(min(others)) if others else "-"
    return f"{results['boskage'][figure]:.0f} ({lowest})"


def loss_cell(record: Record) -> str:
    results = record["results"]
    reference = "lightgbm" if record["device"] == "cpu" else "bonsai"
    reference_loss = results.get(reference, {}).get("loss")
    if not reference_loss:
        return "-"
    difference = round(results["boskage"]["loss"] / reference_loss - 1, 3)
    return f"{difference + 0.0:+.1%}"  # Adding 0 turns -0.0 into 0.0.


def table_row(record: Record) -> dict[str, str]:
    """The cells by the titles of their columns."""
    results = record["results"]
    row = {
        "Workload": f"`{record['workload']}`",
        "Rounds": str(record["rounds"]),
        "Growth": GROWTH_NAMES[record["growth"]],
    }
    for name, title in {"boskage": "Boskage", **OTHER_LIBRARIES}.items():
        if name in results:
            row[title] = f"{results[name]['fit_s']:.3g}" if "fit_s" in results[name] else "-"
    ratio = speedup(results)
    row["Speedup"] = f"**{ratio:.2f}**" if ratio else "-"
    row["Loss"] = loss_cell(record)
    row["MiB"] = memory_cell(record, "extra_mib")
    if record["device"] == "cuda":
        row["GPU MiB"] = memory_cell(record, "gpu_mib")
    return row


def print_table(records: list[Record]) -> None:
    rows = [table_row(record) for record in records]
    print_header(list(rows[0]))
    for row in rows:
        print_row(row.values())
    print()


def draw_panel(axes: Any, records: list[Record]) -> None:
    workloads = list(dict.fromkeys(record["workload"] for record in records))
    for shift, growth in zip([-0.2, 0.2], GROWTH_NAMES, strict=True):
        of_growth = [record for record in records if record["growth"] == growth]
        positions = [workloads.index(record["workload"]) + shift for record in of_growth]
        heights = [speedup(record["results"]) for record in of_growth]
        bars = axes.bar(positions, heights, width=0.4, label=GROWTH_NAMES[growth])
        axes.bar_label(bars, fmt="%.1f", fontsize=8)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_xticks(range(len(workloads)), workloads, fontsize=9)
    axes.set_title("GPU" if records[0]["device"] == "cuda" else f"CPU, {records[0]['threads']} cores")
    axes.spines[["top", "right"]].set_visible(False)


def draw_chart(races: list[list[Record]], path: Path) -> None:
    import matplotlib.pyplot as plt

    races = [[record for record in records if speedup(record["results"])] for records in races]
    widths = [len(records) for records in races]
    figure, (panels,) = plt.subplots(
        1, len(races), figsize=(10, 3), sharey=True, squeeze=False, width_ratios=widths, layout="constrained"
    )
    for axes, records in zip(panels, races, strict=True):
        draw_panel(axes, records)
    panels[0].set_ylabel("speedup over the\nfastest other library")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("races", nargs="+", type=Path)
    parser.add_argument("--chart", type=Path, help="the image file to write")
    args = parser.parse_args()
    races = [[json.loads(line) for line in path.read_text().splitlines()] for path in args.races]
    for records in races:
        print_table(records)
    if args.chart:
        draw_chart(races, args.chart)


if __name__ == "__main__":
    main()

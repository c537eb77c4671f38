#!/usr/bin/env python3
"""Turns the files that `race.py --save` and `jobs.py --save` wrote into Markdown tables and a chart.

    chart.py cpu.jsonl gpu.jsonl cpu-jobs.jsonl gpu-jobs.jsonl --chart ../docs/race.png

Each file gives one table, and one panel of the chart. Single fits are in its first row, and whole jobs below.
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from measuring import print_header, print_row
from racing import print_summary, speedup

# One line of a file: a "workload" or a "job", its settings, and each library's "results".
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


def metric_cell(record: Record) -> str:
    """Boskage's last validation metric, with LightGBM's in brackets, or else XGBoost's."""
    metrics = [record["results"].get(name, {}).get("metric") for name in ("boskage", "lightgbm", "xgboost")]
    values = [f"{metric:.4f}" for metric in metrics if metric is not None and not math.isnan(metric)]
    return f"{values[0]} ({values[1]})" if len(values) > 1 else "-"


def table_row(record: Record) -> dict[str, str]:
    """The cells by the titles of their columns."""
    results = record["results"]
    if "job" in record:
        row, quality = {"Job": f"`{record['job']}`"}, {"Metric": metric_cell(record)}
    else:
        growth, quality = GROWTH_NAMES[record["growth"]], {"Loss": loss_cell(record)}
        row = {"Workload": f"`{record['workload']}`", "Rounds": str(record["rounds"]), "Growth": growth}
    for name, title in {"boskage": "Boskage", **OTHER_LIBRARIES}.items():
        if name in results:
            row[title] = f"{results[name]['fit_s']:.3g}" if "fit_s" in results[name] else "-"
    ratio = speedup(results)
    row["Speedup"] = f"**{ratio:.2f}**" if ratio else "-"
    row |= quality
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
    print_summary(record["results"] for record in records)
    print()


def draw_fits(axes: Any, records: list[Record]) -> None:
    workloads = list(dict.fromkeys(record["workload"] for record in records))
    for shift, growth in zip([-0.2, 0.2], GROWTH_NAMES, strict=True):
        of_growth = [record for record in records if record["growth"] == growth]
        positions = [workloads.index(record["workload"]) + shift for record in of_growth]
        heights = [speedup(record["results"]) for record in of_growth]
        axes.bar(positions, heights, width=0.4, label=GROWTH_NAMES[growth])
    axes.set_xticks(range(len(workloads)), workloads, fontsize=9)


def draw_jobs(axes: Any, records: list[Record]) -> None:
    axes.bar(range(len(records)), [speedup(record["results"]) for record in records], color="C2")
    axes.set_xticks(range(len(records)), [record["job"] for record in records], fontsize=9, rotation=45)


def draw_row(figure: Any, races: list[list[Record]]) -> None:
    """Draws a panel for each race. They are all of single fits, or all of whole jobs."""
    widths, are_jobs = [len(records) for records in races], "job" in races[0][0]
    (panels,) = figure.subplots(1, len(races), sharey=True, squeeze=False, width_ratios=widths)
    for axes, records in zip(panels, races, strict=True):
        (draw_jobs if are_jobs else draw_fits)(axes, records)
        for bars in axes.containers:
            axes.bar_label(bars, fmt="%.1f", fontsize=8)
        axes.margins(y=0.1)
        axes.axhline(1, color="black", linewidth=0.8)
        device = "a GPU" if records[0]["device"] == "cuda" else f"{records[0]['threads']} cores"
        axes.set_title(f"{'Whole jobs' if are_jobs else 'One fit'} on {device}")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("speedup over the\nfastest other library")
    if not are_jobs:
        figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
        )


def draw_chart(races: list[list[Record]], path: Path) -> None:
    import matplotlib.pyplot as plt

    races = [[record for record in records if speedup(record["results"])] for records in races]
    rows = [
        row for key in ("workload", "job") if (row := [race for race in races if race and key in race[0]])
    ]
    figure = plt.figure(figsize=(10, 3 * len(rows)), layout="constrained")
    for (part,), row in zip(figure.subfigures(len(rows), squeeze=False), rows, strict=True):
        draw_row(part, row)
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

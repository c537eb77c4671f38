#!/usr/bin/env python3
"""Tables and a chart of what `race.py --save` wrote.

chart.py cpu.jsonl gpu.jsonl --chart docs/race.png
"""

import argparse
import json
from pathlib import Path
from typing import Any

Cell = dict[str, Any]
PEERS = {
    "xgboost": "XGBoost",
    "lightgbm": "LightGBM",
    "lightgbm-quant": "LightGBM, quantised",
    "bonsai": "bonsai",
    "hessboost": "hessboost",
    "falcata": "Falcata",
    "falcata-quant": "Falcata, quantised",
}
GROWTH = {"depth": "depth-wise", "leaf": "best-first"}


def least(cell: Cell, figure: str) -> float | None:
    """Among the peers that finished."""
    figures = [
        result[figure] for name, result in cell["results"].items() if name in PEERS and figure in result
    ]
    return min(figures, default=None)


def lead(cell: Cell) -> float | None:
    fastest = least(cell, "fit_s")
    return fastest and fastest / cell["results"]["boskage"]["fit_s"]


def columns(cell: Cell) -> dict[str, str]:
    results, ours = cell["results"], cell["results"]["boskage"]
    texts = {"Boskage": f"{ours['fit_s']:.3g}"}
    for name in filter(results.__contains__, PEERS):
        texts[PEERS[name]] = f"{results[name]['fit_s']:.3g}" if "fit_s" in results[name] else "-"
    texts["Lead"] = f"**{ratio:.2f}**" if (ratio := lead(cell)) else "-"
    yardstick = results.get("lightgbm" if cell["device"] == "cpu" else "bonsai", {}).get("loss")
    texts["Loss"] = f"{round(ours['loss'] / yardstick - 1, 3) + 0:+.1%}" if yardstick else "-"
    for title, figure in [("MiB", "extra_mib"), ("GPU MiB", "gpu_mib")][: 1 + (cell["device"] == "cuda")]:
        leanest = least(cell, figure)
        texts[title] = f"{ours[figure]:.0f} ({'-' if leanest is None else round(leanest)})"
    return texts


def table(cells: list[Cell]) -> str:
    titles = ["Workload", "Rounds", "Growth", *columns(cells[0])]
    rows = [
        [f"`{cell['workload']}`", str(cell["rounds"]), GROWTH[cell["growth"]], *columns(cell).values()]
        for cell in cells
    ]
    lines = ["| " + " | ".join(row) + " |" for row in [titles, *rows]]
    return "\n".join([lines[0], "|---" * len(titles) + "|", *lines[1:]])


def draw(races: list[list[Cell]], path: Path) -> None:
    import matplotlib.pyplot as plt

    races = [[cell for cell in cells if lead(cell)] for cells in races]
    widths = [len(cells) for cells in races]
    figure, axes = plt.subplots(
        1, len(races), figsize=(10, 3), sharey=True, squeeze=False, width_ratios=widths, layout="constrained"
    )
    for cells, plot in zip(races, axes[0], strict=True):
        names = list(dict.fromkeys(cell["workload"] for cell in cells))
        for shift, growth in zip([-0.2, 0.2], GROWTH, strict=True):
            own = [cell for cell in cells if cell["growth"] == growth]
            places = [names.index(cell["workload"]) + shift for cell in own]
            bars = plot.bar(places, [lead(cell) for cell in own], 0.4, label=GROWTH[growth])
            plot.bar_label(bars, fmt="%.1f", fontsize=8)
        plot.axhline(1, color="black", linewidth=0.8)
        plot.set_xticks(range(len(names)), names, fontsize=9)
        plot.set_title("GPU" if cells[0]["device"] == "cuda" else f"CPU, {cells[0]['threads']} cores")
        plot.spines[["top", "right"]].set_visible(False)
    axes[0][0].set_ylabel("lead over the fastest peer")
    figure.legend(*axes[0][0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("races", nargs="+", type=Path)
    parser.add_argument("--chart", type=Path)
    args = parser.parse_args()
    races = [[json.loads(line) for line in path.read_text().splitlines()] for path in args.races]
    print("\n\n".join(map(table, races)))
    if args.chart:
        draw(races, args.chart)


if __name__ == "__main__":
    main()

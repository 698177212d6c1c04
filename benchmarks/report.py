"""The results as JSON, tables and plots."""

import json

from matplotlib.figure import Figure

from benchmarks.suite import OURS, PATHS, on_cpu


def judged(case, rows):
    """With the case's name, speed-ups over the fastest peer, and `of target`, which is above 1 for a miss."""
    timed = [row for row in rows if "ms" in row]
    peer_ms = min((row["ms"] for row in timed if row["by"] not in OURS), default=None)
    paths = [row["ms"] for row in timed if row["by"] in PATHS]
    for row in timed:
        if row["by"] == "auto":
            row["of target"] = row["ms"] / (1.05 * min(paths))
        elif row["by"] in OURS:
            limits = [case.target_ms, peer_ms and peer_ms / (case.speed_up or 2)]
            row |= {"speed-up": peer_ms / row["ms"]} if peer_ms else {}
            if any(limits) and row["ms"] <= min(paths, default=row["ms"]):
                row["of target"] = row["ms"] / min(filter(None, limits))
    return [{"case": ", ".join(filter(None, (case.name, row.pop("part", "")))), **row} for row in rows]


def _text(value):
    return (f"{value:,.0f}" if value >= 1000 else f"{value:.4g}") if isinstance(value, float) else str(value)


def line(row, seconds):
    return f"[{seconds:4.0f} s] {row['case']}: " + "; ".join(f"{k} {_text(x)}" for k, x in row.items() if k != "case")


def markdown(rows):
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns), *([row.get(name, "") for name in columns] for row in rows)]
    return "".join(f"| {' | '.join(map(_text, cells))} |\n" for cells in lines)


def write(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "draft.json").write_text(json.dumps(results, indent=1))
    (folder / "draft.json").replace(folder / "results.json")  # a process that is stopped leaves a whole file
    ranked = sorted((row for row in results["rows"] if "of target" in row), key=lambda row: -row["of target"])
    sections = {
        "Machine": [results["machine"] | {"form": results["form"], "seed": results["seed"]}],
        "Farthest from the target first": [{key: row[key] for key in ("case", "by", "of target")} for row in ranked],
        "Not run": [{"case": name, "why": why} for name, why in results["not_run"].items()],
    }
    for row in results["rows"]:
        sections.setdefault(row["case"].partition(":")[0].title(), []).append(row)
    (folder / "table.md").write_text("\n".join(f"## {k}\n\n{markdown(rows)}" for k, rows in sections.items() if rows))


def draw(results, folder):
    machine = results["machine"]["cpu" if on_cpu() else "devices"]
    for column, file, label in ("ms", "times", "milliseconds"), ("speed-up", "speed-ups", "times the fastest peer"):
        if rows := [row for row in results["rows"] if column in row]:
            figure = Figure(figsize=(9, 1.2 + 0.24 * len(rows)), layout="constrained")
            axes, ours = figure.subplots(), [row["by"] in OURS for row in rows]
            names = [row["case"] + ("" if row["by"] == "ptrjax" else f" ({row['by']})") for row in rows]
            bars = axes.barh(names, [row[column] for row in rows], color=["C0" if x else "grey" for x in ours])
            axes.bar_label(bars, [f"{row[column]:.3g}" for row in rows], padding=2, fontsize=8)
            axes.set(xscale="log", xlabel=f"{label}, on {machine}", ylim=(len(rows) - 0.4, -0.6))
            axes.tick_params(labelsize=8)
            if column == "speed-up":
                axes.axvline(1, color="black", linewidth=1)
            figure.savefig(folder / f"{file}.png")

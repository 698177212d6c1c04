"""The study of landoskape/dominoes: six pointer layers on sorting, TSP10 and the sequencer.

Without options it has the published networks and budgets. It trains the runs that FOLDER lacks, then writes table.md,
curves.png and confidence.png from all that it has. So rows can have different budgets, or be trained at the same time.
"""

import itertools
import json
from pathlib import Path

import jax
import numpy as np
import typer
from matplotlib.figure import Figure

import ptrjax
from benchmarks.report import markdown
from ptrjax.tasks import TSP, Sequencer, Sort

LAYERS = ("standard", "dot", "dot_lean", "dot_noln", "attention", "transformer")
_COMMON = {"encoder": "transformer", "decoder": "transformer", "optimizer": "adam", "entropy_bonus": 0.0}
_COMMON |= {"warmup_steps": 0, "decay_fraction": 0.0, "max_gradient_norm": 1e9}
_SMALL = {"width": 48, "num_heads": 1, "num_layers": 1, "expansion": 4, "batch_size": 512, "steps": 4000}
_SMALL |= {"learning_rate": 1e-3, "l2": 1e-5}
_LARGE = {"width": 128, "num_heads": 8, "num_layers": 2, "expansion": 4, "batch_size": 128, "steps": 12_000}
_LARGE |= {"learning_rate": 1e-4, "l2": 1e-6}
_REINFORCE = {"objective": "reinforce", "num_rollouts": 1, "temperature": 5.0, "discount": 1.0, "baseline": "none"}
_ROLLOUT = _REINFORCE | {"baseline": "rollout"}
_LINES = {"expansion": 1, "conditioning": "shared", "learning_rate": 3e-4, "l2": 1e-7, "discount": 0.9}
_CITIES = TSP(10, fixed_start=True)
ROWS = {
    "REINFORCE sort, reward out of 8": (Sort(8, min_size=8, train_fraction=0.8), "reward", _SMALL | _REINFORCE),
    "TSP supervised, tour length": (_CITIES, "cost", _LARGE | {"objective": "supervised"}),
    "TSP REINFORCE, no baseline": (_CITIES, "cost", _LARGE | _REINFORCE),
    "TSP REINFORCE, rollout baseline": (_CITIES, "cost", _LARGE | _ROLLOUT),
    "sequencer, flat reward": (Sequencer(masked=False, encoding="published"), "reward", _LARGE | _ROLLOUT | _LINES),
}


def experiment(row, layer, seed, changes):
    task, metric, settings = ROWS[row]
    run = ptrjax.train(task, pointer=layer, seed=seed, progress_bar=False, **_COMMON | settings | changes)
    paths = jax.device_get(run.decode(jax.tree.map(lambda x: x[:500], run.task.test_set())))
    taken = paths.choices[:, 0] >= 0
    confidence = (np.exp(paths.log_probs[:, 0]) * taken).sum(0) / np.maximum(taken.sum(0), 1)
    return {
        "score": run.evaluate(count=1000)[metric],
        "seconds": run.history[-1]["seconds"],
        "curve": [(x["step"], x[f"test_{metric}"]) for x in run.history if f"test_{metric}" in x],
        "confidence": list(enumerate(confidence[taken.any(0)].tolist(), start=1)),
    }


def draw(results, series, x_label, title):
    """Each layer's mean over seeds, and their range."""
    figure = Figure(figsize=(3.6 * len(results), 3.4), layout="constrained")
    for axes, (row, budget) in zip(figure.subplots(1, len(results), squeeze=False)[0], results, strict=True):
        for layer, runs in results[row, budget].items():
            curves = [np.array(run[series]).T for run in runs]
            x = curves[0][0]
            y = np.array([np.interp(x, *curve) for curve in curves])
            axes.plot(x, y.mean(0), f"C{LAYERS.index(layer)}", label=layer, linewidth=1.2)
            axes.fill_between(x, y.min(0), y.max(0), color=f"C{LAYERS.index(layer)}", alpha=0.15)
        axes.set(title=row, xlabel=f"{x_label}\n{budget}")
        axes.xaxis.label.set_fontsize(7)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(title)
    return figure


def report(folder):
    runs = [json.loads(path.read_text()) for path in (folder / "runs").glob("*.json")]
    results = {}
    for run in sorted(runs, key=lambda x: (list(ROWS).index(x["row"]), x["budget"], LAYERS.index(x["layer"]))):
        results.setdefault((run["row"], run["budget"]), {}).setdefault(run["layer"], []).append(run)
    cells = [
        {"": row, "budget": budget} | {layer: np.mean([x["score"] for x in runs]) for layer, runs in by_layer.items()}
        for (row, budget), by_layer in results.items()
    ]
    (folder / "table.md").write_text(markdown(cells))
    draw(results, "curve", "training step", "Greedy test score").savefig(folder / "curves.png")
    draw(results, "confidence", "output step", "Probability of the choice").savefig(folder / "confidence.png")


def main(
    folder: Path,
    only: str = typer.Option("", help="Only the rows whose name holds this text."),
    layers: str = ",".join(LAYERS),
    seeds: int = typer.Option(1, help="Runs a cell; the study has 8."),
    steps: int | None = None,
    width: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
):
    ptrjax.use_all_cores()
    changes = {"steps": steps, "width": width, "batch_size": batch_size, "learning_rate": learning_rate}
    changes = {name: x for name, x in changes.items() if x is not None}
    budget = ", ".join(f"{name} {x}" for name, x in changes.items()) or "as published"
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    for row, layer, seed in itertools.product([x for x in ROWS if only in x], layers.split(","), range(seeds)):
        if not (path := folder / "runs" / f"{row} - {layer} - seed {seed} - {budget}.json").exists():
            run = {"row": row, "budget": budget, "layer": layer} | experiment(row, layer, seed, changes)
            path.write_text(json.dumps(run))
            print(f"{path.stem}: {run['score']:.3f} in {run['seconds']:.0f} s", flush=True)
            jax.clear_caches()
    report(folder)


if __name__ == "__main__":
    typer.run(main)

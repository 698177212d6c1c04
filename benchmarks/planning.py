"""Days and trips for prizes: the network alone, with polish, and plain PyVRP for the same time.

    python -m benchmarks.planning solomon/best_known.csv oplib/best_known.csv [--seconds 1]
    python -m benchmarks.planning day.xlsx

A table has the columns `name`, and `best_known` or `ea4op_score`; the files lie beside it, and the figures are gaps in
percent. Any other file is a day, and the figures are its costs; it is also polished from PyVRP's own start, a local
optimum of a random plan. Times are warm; --process adds that of the whole command. PyVRP runs with its defaults, once,
and then with one seed on each core.
"""

import argparse
import csv
import math
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyvrp

import ptrjax
from benchmarks.report import markdown
from ptrjax import solver
from ptrjax.devices.machine import num_cores
from ptrjax.formats import Vehicle
from ptrjax.solver.planning.facts import Facts
from ptrjax.solver.planning.lanes import evaluator, highest_prices, local_search
from ptrjax.solver.planning.model import DayModel

_NUM_STARTS = 8  # as many as the network gives
_PRIZE_WEIGHT = 100  # a unit of prize, in mean legs


def plain_data(problem: ptrjax.Problem) -> tuple[pyvrp.ProblemData, int]:
    """The problem as PyVRP's users state it, in the coarsest exact unit down to a thousandth; and that scale."""
    costs, rows, facts = problem.costs(), np.arange(len(problem)), Facts(problem)
    if facts.pairs or facts.pickups.any() or problem.open_path or problem.no_road:
        raise ValueError("PyVRP is not compared on pickups, open routes or missing roads")
    times = problem.travel_times(rows[:, None], rows)
    scale = next(
        (x for x in (1, 10, 100) if np.allclose([costs * x, times * x], np.round([costs * x, times * x]))), 1000
    )

    def up(x):
        return np.ceil(np.multiply(x, scale) - 1e-6).astype(np.int64)

    def down(x):
        return math.floor(x * scale + 1e-6) if x < math.inf else np.iinfo(np.int64).max

    fleet = facts.fleet or [Vehicle(1, depot=problem.start, max_distance=problem.budget)]
    depots, has_prizes = facts.depots or [problem.start], problem.prizes is not None
    prizes = problem.prizes / problem.prizes.mean() * costs.mean() * _PRIZE_WEIGHT if has_prizes else 0 * rows
    clients = [
        pyvrp.Client(
            row,
            delivery=[math.ceil(facts.loads[row])],
            service_duration=up(facts.service[row]),
            tw_early=up(facts.opens[row]),
            tw_late=down(facts.closes[row]),
            prize=up(prizes[row]),
            required=not has_prizes,
        )
        for row in np.setdiff1d(rows, depots)
    ]
    kinds = [
        pyvrp.VehicleType(
            x.count or len(clients),
            capacity=[math.floor(min(x.capacity, 2 * facts.loads.sum()))],
            start_depot=depots.index(x.depot),
            end_depot=depots.index(x.depot),
            fixed_cost=up(x.fixed_cost),
            tw_early=up(x.earliest),
            tw_late=down(x.latest),
            shift_duration=down(x.max_duration),
            max_distance=down(x.max_distance),
        )
        for x in fleet
    ]
    places = [pyvrp.Location(0, 0)] * len(rows)
    return pyvrp.ProblemData(places, clients, list(map(pyvrp.Depot, depots)), kinds, [up(costs)], [up(times)]), scale


def run_pyvrp(problem: ptrjax.Problem, seconds: float, seed: int) -> float:
    """The score of its answer, recomputed in the problem's units; infinite if it is not valid."""
    data, _ = plain_data(problem)
    best = pyvrp.solve(data, pyvrp.stop.MaxRuntime(seconds), seed, collect_stats=False).best
    if not best.is_feasible():
        return math.inf
    paths = [np.array([data.client(x.idx).location for x in route if x.is_client()]) for route in best.routes()]
    if problem.prizes is not None:
        return score(ptrjax.Solution(problem, [np.concatenate([[problem.start], *paths])]))
    return score(ptrjax.Solution(problem, paths, vehicles=[route.vehicle_type() for route in best.routes()]))


def pyvrp_starts(problems, deadline, seed):
    """A proposer that starts as `pyvrp.solve` does, several times over. The cheapest valid start comes first."""
    (problem,) = problems
    model = DayModel(Facts(problem))
    judge, neighbours = evaluator(highest_prices(model.data)), pyvrp.search.compute_neighbours(model.data)
    starts = [
        local_search(model.data, neighbours, each)(
            pyvrp.Solution.make_random(model.data, pyvrp.RandomNumberGenerator(each)), judge, exhaustive=True
        )
        for each in range(seed * _NUM_STARTS, (seed + 1) * _NUM_STARTS)
    ]
    return [[[model.plan(start) for start in sorted(starts, key=judge.penalised_cost)]]]


def score(solution: ptrjax.Solution) -> float:
    """The less the better."""
    return solution.cost if solution.problem.prizes is None else -solution.prize


def measure(file: Path, best: float | None, arguments: argparse.Namespace, pool: ProcessPoolExecutor) -> dict:
    problem, options = ptrjax.formats.read_problem(file).stated(), {"seconds": arguments.seconds}
    try:
        scores = {"network alone": score(ptrjax.solve(problem, polish=False))}
    except ValueError:
        scores = {"network alone": math.inf}
    ptrjax.solve(problem, seconds=0.01)  # compiles and imports
    started = time.perf_counter()
    polished = ptrjax.solve(problem, seed=arguments.seed, **options)
    times = {"seconds": time.perf_counter() - started}
    first = polished.network_cost if problem.prizes is None else -polished.to_dict()["network_prize"]
    scores |= {"network's start": first or math.inf, "with polish": score(polished)}
    if best is None:
        (control,) = solver.search([problem], pyvrp_starts, seed=arguments.seed, **options)
        scores |= {"PyVRP's start": control.network_cost or math.inf, "that with polish": control.cost}
    if arguments.process:
        started, timed = time.perf_counter(), [f"--seconds={arguments.seconds}"] * bool(arguments.seconds)
        subprocess.run([sys.executable, "-m", "ptrjax", "solve", file, *timed], check=True, capture_output=True)
        times["whole command"] = time.perf_counter() - started
    if arguments.peer:
        seeds = range(arguments.seed * num_cores(), (arguments.seed + 1) * num_cores())
        runs = [job.result() for job in [pool.submit(run_pyvrp, problem, times["seconds"], x) for x in seeds]]
        scores |= {"PyVRP, one seed": float(np.mean(runs)), "PyVRP, a seed a core": min(runs)}
    return times | {name: x if best is None else 100 * (x - best) / abs(best) for name, x in scores.items()}


def files_of(source: Path) -> list[tuple[Path, float | None]]:
    """Each with its best known score, if `source` is a table of those."""
    if source.name != "best_known.csv":
        return [(source, None)]
    return [
        (source.with_name(f"{x['name']}.oplib"), -float(x["ea4op_score"]))
        if "ea4op_score" in x
        else (source.with_name(f"{x['name']}.txt"), float(x["best_known"]))
        for x in csv.DictReader(source.read_text().splitlines())
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, help="in place of the default effort")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="of the files to solve")
    parser.add_argument("--process", action="store_true", help="also time the whole command")
    parser.add_argument("--peer", action=argparse.BooleanOptionalAction, default=True, help="run plain PyVRP")
    arguments = parser.parse_args()
    ptrjax.use_all_cores()
    with ProcessPoolExecutor(num_cores(), get_context("spawn")) as pool:
        for source in arguments.sources:
            rows = []
            for file, best in files_of(source):
                if not arguments.only or file.stem in arguments.only:
                    rows.append(measure(file, best, arguments, pool))
                    print(file.stem, {name: round(float(x), 2) for name, x in rows[-1].items()}, flush=True)
            if rows:
                means = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
                print(markdown([{"files": f"{source} ({len(rows)})"} | means]))


if __name__ == "__main__":
    main()

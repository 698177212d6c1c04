"""OR-Tools' CP-SAT on one job shop, on all cores."""

import importlib.metadata
import itertools
import os

import numpy as np
from ortools.sat.python import cp_model

from benchmarks.peers import serve


def main(file, seconds):
    with np.load(file) as arrays:
        machines, durations = arrays["machines"], arrays["durations"]
    model, horizon = cp_model.CpModel(), int(durations.sum())
    makespan = model.new_int_var(0, horizon, "makespan")
    jobs = [
        [model.new_fixed_size_interval_var(model.new_int_var(0, horizon, ""), length, "") for length in row]
        for row in durations.tolist()
    ]
    for job in jobs:
        for earlier, later in itertools.pairwise(job):
            model.add(later.start_expr() >= earlier.end_expr())
        model.add(makespan >= job[-1].end_expr())
    for machine in range(machines.shape[1]):
        model.add_no_overlap(jobs[job][place] for job, place in np.argwhere(machines == machine))
    model.minimize(makespan)
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds, solver.parameters.num_workers = seconds, len(os.sched_getaffinity(0))
    found = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    yield {"cost": solver.objective_value if found else np.inf, "version": importlib.metadata.version("ortools")}


if __name__ == "__main__":
    serve(main)

"""PyVRP on a batch of instances of vrp, orienteering or pickup. Costs are rounded up and limits down."""

import numpy as np
import pyvrp
from pyvrp.stop import MaxRuntime

from benchmarks.peers import serve

_SCALE, _FOREVER = 10**4, 10**9


def up(x):
    return np.ceil(np.float64(x) * _SCALE).astype(np.int64)


def down(x):
    return np.floor(np.minimum(np.float64(x) * _SCALE, _FOREVER)).astype(np.int64)


def problem(x):
    model, costs = pyvrp.Model(), up(x["costs"])
    depot, *places = (model.add_location(*point) for point in x["points"].tolist())
    model.add_depot(depot)
    if "after" in x:
        for pickup, delivery in zip(places[: len(places) // 2], places[len(places) // 2 :], strict=True):
            model.add_shipment(pickup, delivery)
        model.add_vehicle_type()
    elif "prizes" in x:
        for place, prize in zip(places, up(10 * x["prizes"][1:]), strict=True):
            model.add_client(place, prize=prize, required=False)
        model.add_vehicle_type(max_distance=down(x["limit"]))
    else:
        opens, closes, service = up(x["windows"][:, 0]), down(x["windows"][:, 1]), up(x["service"])
        for i, place in enumerate(places, start=1):
            model.add_client(place, int(x["demands"][i]), int(x["pickups"][i]), service[i], opens[i], closes[i])
        model.add_vehicle_type(len(places), int(x["capacity"]), tw_late=closes[0], max_distance=down(x["limit"]))
        costs[:, 0] *= not x["is_open"]
        costs[np.ix_(x["pickups"] > 0, x["demands"] > 0)] = 100 * _SCALE
    return model.data().replace(distance_matrices=[costs], duration_matrices=[costs])


def main(file, seconds):
    with np.load(file) as arrays:
        batch = dict(arrays)
    half = batch["mask"].shape[1] // 2
    for index in range(len(batch["mask"])):
        data = problem({name: x[index] for name, x in batch.items()})
        best = pyvrp.solve(data, MaxRuntime(seconds), display=False, collect_stats=False).best
        path = [0 if x.is_depot() else 1 + x.idx + half * x.is_delivery() for r in best.routes() for x in list(r)[1:]]
        yield {"path": path[:-1] if best.is_feasible() and best.distance() < 100 * _SCALE else None}


if __name__ == "__main__":
    serve(main)

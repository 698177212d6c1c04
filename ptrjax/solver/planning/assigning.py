"""Giving routes their vehicles."""

import collections

from ptrjax.solver.planning.model import DayModel, Plan, Trip
from ptrjax.solver.planning.repairing import trimmed


def spare_vehicles(model: DayModel, plan: Plan) -> collections.Counter[int]:
    """The number of vehicles of each kind that the plan leaves unused."""
    counts = collections.Counter(dict(zip(model.kinds, model.counts, strict=True)))
    return counts - collections.Counter(trip.vehicle for trip in plan)


def extended(model: DayModel, plan: Plan, trips: Plan) -> Plan:
    """The plan with as many of the routes as get a vehicle, the fullest first."""
    plan, spare = list(plan), spare_vehicles(model, plan)
    for trip in sorted(trips, key=lambda trip: (-model.facts.loads[list(trip.rows)].sum(), -len(trip.rows))):
        if assigned := _assigned(model, trip, spare):
            plan.append(assigned)
            spare[assigned.vehicle] -= 1
    return plan


def _assigned(model: DayModel, trip: Trip, spare: collections.Counter[int]) -> Trip | None:
    """The route with the cheapest vehicle that can drive it, and the smallest of those; or what its own can drive."""
    routes = {kind: model.route(trip._replace(vehicle=kind)) for kind in +spare}
    if able := [kind for kind, route in routes.items() if route.is_feasible()]:
        return trip._replace(vehicle=min(able, key=lambda x: (model.cost(routes[x]), model.facts.fleet[x].capacity)))
    return kept if spare[trip.vehicle] and (kept := trimmed(model, trip)).rows else None

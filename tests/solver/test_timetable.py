"""A route's times and loads, and the digits in which they are shown."""

import csv
import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptrjax.formats.day import Day, Vehicle
from ptrjax.formats.digits import Scale
from ptrjax.formats.problem import Problem
from ptrjax.solver.solution import Solution


def along_a_road(places, *, demands=None, open_path=False, vehicle=None, **day):
    """One route through the places in order, at one unit of distance a minute."""
    day = Day((vehicle or Vehicle(capacity=10),), **{"pace": 1.0} | day)
    problem = Problem.from_array([[x, 0] for x in places], demands=demands, day=day, layout="points")
    return Solution(problem.stated(start=1, open_path=open_path), [np.arange(1, len(places))], vehicles=[0])


def test_a_vehicle_leaves_as_late_as_cuts_waiting_and_keeps_the_windows():
    windows = [[0, 500], [0, 40], [100, 200]]
    (route,) = along_a_road([0, 10, 30], demands=[0, 3, 4], windows=windows, service=[0, 5, 7]).timetable
    assert (route.departure, route.end, route.duration, route.distance, route.load) == (30, 137, 107, 60, 7)
    assert [stop[1:] for stop in route.stops] == [(2, 10, 4, 40, 0, 40, 45), (3, 20, 0, 65, 35, 100, 107)]


def test_a_depot_without_a_route_is_shown():
    day = Day((Vehicle(depot=0), Vehicle(depot=2)))
    problem = Problem.from_array([[0, 0], [1, 0], [9, 0]], day=day).stated()
    assert Solution(problem, [np.array([1])], vehicles=[0]).readable()["unused"] == "no route leaves from node 3"


def test_it_leaves_no_later_than_helps():
    (route,) = along_a_road([0, 10], windows=[[20, 500], [50, 400]], vehicle=Vehicle(earliest=25)).timetable
    assert (route.departure, route.stops[0].wait) == (40, 0)
    assert (
        along_a_road([0, 10], windows=[[20, 500], [0, 400]], vehicle=Vehicle(earliest=25)).timetable[0].departure == 25
    )


def test_an_open_route_ends_with_its_last_service():
    (route,) = along_a_road([0, 10], service=[0, 5], open_path=True).timetable
    assert (route.end, route.distance, len(route.visits), len(route.stops)) == (15, 10, 2, 1)


def test_loads_follow_deliveries_pairs_and_pickups_exactly():
    day = {"pickups": [0, 0, 0, 0, 0, 0.7], "pairs": [(2, 4, 5.0)], "pace": None}
    (route,) = along_a_road(range(6), demands=[0, 0.1, 0, 0.2, 0, 0], **day).timetable
    assert [visit.load for visit in route.visits] == [0.3, 0.2, 5.2, 5, 0, 0.7, 0.7]
    assert (route.load, route.departure, route.stops[0].arrival) == (5.2, None, None)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 12)] * 5), min_size=1, max_size=5))
def test_no_other_departure_gives_a_shorter_shift(stops):
    legs, service, idle, before, after = np.array([(0,) * 5, *stops]).T
    starts = np.cumsum(legs + idle + np.roll(service, 1) * (np.arange(len(legs)) > 0))
    windows = np.column_stack([np.maximum(0, starts - before), starts + after]).astype(float)
    windows[0] = 0, np.inf

    def shift(departure):
        clock = departure
        for leg, takes, (opens, closes) in zip(legs, service, windows, strict=True):
            if (clock := max(clock + leg, opens)) > closes:
                return math.inf
            clock += takes
        return clock + legs.sum() - departure

    (route,) = along_a_road(legs.cumsum(), windows=windows, service=service).timetable
    assert (route.duration, route.departure) == min((shift(x), x) for x in range(200))


@pytest.mark.parametrize(
    ("scale", "value", "text"),
    [
        (Scale(0, True), 485.4, "8:05"),
        (Scale(0, True), 539.5, "9:00"),
        (Scale(0, True), 1510, "25:10"),
        (Scale(1, True), 485.1, "8:05:06"),
        (Scale(1, True), 539.999, "9:00:00"),
        (Scale(2, True), 485.11, "8:05:06.6"),
        (Scale(1), 0.25, "0.3"),
        (Scale(0), 12, "12"),
    ],
)
def test_digits(scale, value, text):
    assert scale.text(value) == text


@pytest.mark.parametrize(
    ("place", "window", "clock", "start"),
    [
        (485.6, [0, 486], True, "8:06"),
        (485.6, [0, 485.75], True, "8:05:36"),
        (5, [485.25, 500], True, "8:05:15"),
        (5.678, [0, 5.679], False, "5.678"),
        (5.678, [0, 6], False, "5.7"),
    ],
)
def test_rounding_never_shows_a_kept_window_as_broken(place, window, clock, start, tmp_path):
    along_a_road([0, place], windows=[[0, np.inf], window], clock=clock).save(tmp_path / "a.csv")
    assert list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))[1]["start"] == start


def test_nor_a_kept_limit():
    assert "distance 9.96," in along_a_road([0, 4.98], vehicle=Vehicle(max_distance=9.97)).readable()["route 1"]
    assert "(9.96)" in along_a_road([0, 4.98], vehicle=Vehicle(max_duration=9.97)).readable()["route 1"]


def test_a_sheet_adds_up_as_it_is_shown(tmp_path):
    windows = [[0, 900], [0, 11], [60, 90]]
    along_a_road([0, 10.3, 20.5], windows=windows, service=[0, 5, 5], clock=True).save(tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    shown = [[row[key] for key in ("arrival", "wait", "start", "leave")] for row in rows]
    assert list(itertools.chain(*shown[1:3])) == ["0:11", "0:00", "0:11", "0:16", "0:26", "0:34", "1:00", "1:05"]
    assert (shown[0][-1], shown[-1][0], rows[0]["route_duration"]) == ("0:00", "1:26", "1:26")


def test_a_driver_who_leaves_at_the_time_shown_is_not_late():
    windows = [[0, np.inf], [480, 510], [600, 660]]
    caption, _, depot, *_ = along_a_road([0, 12.4, 20], windows=windows, clock=True).readable()["route 1"].splitlines()
    assert "8:17 to 10:20 (2:03 h)" in caption  # 8:17:36 is the last moment
    assert depot.split()[0] == "8:17"


def test_seconds_are_shown_if_no_whole_minute_is_a_safe_departure():
    windows = [[0.4, 900], [0, 11], [60, 90]]
    assert "0:00:42 to" in along_a_road([0, 10.3, 20.5], windows=windows, clock=True).readable()["route 1"]

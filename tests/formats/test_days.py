"""Tables of stops, fleets and options that state a day."""

import dataclasses
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ptrjax.formats import Day, Problem, Vehicle, read_problem
from ptrjax.formats.clocks import to_time, to_window

INF = math.inf
LOADS = "name,x,y,demand\nDepot,0,0,0\nA,3,0,4\nB,3,4,5"
DEPOTS = "name,x,y,demand,depot\nNorth,0,0,,x\nA,3,0,4,\nSouth,3,4,,x\nB,9,9,2,"


@pytest.fixture
def read(tmp_path):
    def read(text, start=None, **options):
        (tmp_path / "a.csv").write_text(text)
        if isinstance(options.get("fleet"), str):
            (tmp_path / "vans.csv").write_text(options["fleet"])
            options["fleet"] = tmp_path / "vans.csv"
        return read_problem(tmp_path / "a.csv", **options).stated(start=start, capacity=options.get("capacity"))

    return read


def stops(headings, *cells):
    """A depot and two stops, with more columns."""
    return "\n".join(map(",".join, zip(["name,x,y", "Depot,0,0", "A,3,0", "B,3,4"], [headings, *cells], strict=True)))


@pytest.mark.parametrize(
    ("cell", "window"),
    [
        ("9:00-12:00", (540, 720)),
        ("08:30:30 \u2013 5:15 PM", (510.5, 1035)),
        ("9-11am", (540, 660)),
        ("11 to 1 p.m.", (660, 780)),
        ("2:00-4:30 pm", (840, 990)),
        ("12 AM - 12 PM", (0, 720)),
        ("8-12.30 Uhr", (480, 750)),
        ("8h30-12h", (510, 720)),
        ("22:00-26:00", (1320, 1560)),
        ("18:00-00:00", (1080, 1440)),
        ("2027-03-01 09:00 - 2027-03-01 10:00", (540, 600)),
        ("before 12:00", (0, 720)),
        ("14:00-", (840, INF)),
        ("", (0, INF)),
    ],
)
def test_windows_as_people_write_them(read, cell, window):
    day = read(stops("Time window", "6:00-30:00", cell, "-"), speed=30).day
    assert day.windows.tolist() == [[360, 1800], list(window), [0, INF]]
    assert (day.clock, day.time_unit, day.pace, day.fleet) == (True, "min", 2, (Vehicle(depot=0),))


@pytest.mark.parametrize(
    "headings", ["Opens,Closes", "tw_start,tw_end", "Ready time,Due time", "From,To", "Earliest (hh:mm),Latest (hh:mm)"]
)
def test_headings_of_windows(read, headings):
    day = read(stops(headings, ",", "8:00,9:30", ",17:00"), speed=30).day
    assert day.windows.tolist() == [[0, INF], [480, 570], [0, 1020]]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("service", "15"),
        ("Service time (min)", "15"),
        ("service_seconds", "900"),
        ("ServiceHours", "0.25"),
        ("Unloading time", "0:15"),
        ("duration", "15 min"),
        ("service", "0 days 00:15:00"),
    ],
)
def test_service_becomes_minutes(read, heading, cell):
    assert read(stops(f"closes,{heading}", ",", f"9:00,{cell}", ","), speed=30).day.service.tolist() == [0, 15, 0]


@pytest.mark.parametrize("shift", ["8:00", "8h", "480min", "7 h 60 min", 480])
def test_a_shift_becomes_minutes(read, shift):
    assert read(stops("closes", "", "9:00", ""), speed=30, max_duration=shift).day.fleet[0].max_duration == 480


def test_times_without_any_unit_stay_as_they_are(read):
    day = read(stops("opens,closes,service", "0,50,0", "8,17,1", ",,"), speed=2, max_duration=9).day
    assert (day.windows[1].tolist(), day.service[1], day.fleet[0].max_duration) == ([8, 17], 1, 9)
    assert (day.pace, day.clock, day.time_unit) == (0.5, False, "")


@pytest.mark.parametrize(
    ("text", "options", "unit", "closes"),
    [
        (stops("closes,service (min)", ",", "17,10", ","), {}, "h", 1020),
        (stops("closes,service (min)", ",", "61200,10", ","), {}, "s", 1020),
        (stops("closes,service (min)", ",", "900,10", ","), {}, "min", 900),
        (stops("closes", "", "17", "").replace("x,y", "lat,lon"), {"zeros": "real"}, "h", 1020),
        (stops("closes,service", ",", "17:00,600", ","), {}, "s", 1020),
        (stops("closes", "", "17:00", ""), {"max_duration": "8"}, "h", 1020),
    ],
)
def test_a_bare_number_that_may_not_be_minutes_asks(read, text, options, unit, closes):
    with pytest.raises(ValueError, match="--time-unit"):
        read(text, speed=30, **options)
    assert read(text, speed=30, time_unit=unit, **options).day.windows[1, 1] == closes


@pytest.mark.parametrize(
    "text",
    [
        stops("demand,pickup", ",", "4,", ",5"),
        stops("Delivery (kg),Pickup qty (kg)", "0,0", "4,0", "0,5"),
        stops("type,load", "depot,", "delivery,4", "Pick-up,5"),
        stops("type,load,order", "depot,,", "delivery,4,7", "pickup,-5,8"),
        stops("backhaul,demand", ",0", "no,4", "yes,5"),
    ],
)
def test_backhauls(read, text):
    problem = read(text, capacity=9)
    assert (problem.demands.tolist(), problem.day.pickups.tolist(), problem.day.pairs) == ([0, 4, 0], [0, 0, 5], ())


@pytest.mark.parametrize(
    "text",
    [
        stops("type,pair,demand", "depot,,", "delivery,p1,", "pickup,p1,5"),
        stops("kind,Order ID,qty", ",,0", "D,7,5", "P,7,5"),
        stops("request,demand", ",0", "1,-5", "1,5"),
        stops("deliver to,demand", ",0", ",", "a,5"),
        stops("pickup from,demand", ",0", "3,5", ",0"),
        stops("pickup_index,delivery_index,demand", "0,0,0", "3,0,-5", "0,2,5"),
    ],
)
def test_pairs(read, text):
    problem = read(text, capacity=9)
    assert (problem.demands.tolist(), problem.day.pickups, problem.day.pairs) == ([0, 0, 0], None, ((2, 1, 5),))


@pytest.mark.parametrize("heading", ["prize", "Score"])
def test_prizes(read, heading):
    problem = read(stops(heading, "", "2", "7"), max_distance=10)
    assert (problem.kind, problem.prizes.tolist(), problem.budget, problem.start) == ("orienteering", [0, 2, 7], 10, 0)


@pytest.mark.parametrize("text", [DEPOTS, DEPOTS.replace("depot", "type").replace(",x\n", ",Depot\n")])
def test_several_depots(read, text):
    problem = read(text, capacity=9)
    assert problem.day.fleet == (Vehicle(None, 9, 0), Vehicle(None, 9, 2))
    assert problem.stated().day.fleet == problem.day.fleet
    assert [vehicle.capacity for vehicle in problem.stated(capacity=5).day.fleet] == [5, 5]


@pytest.mark.parametrize(
    "fleet",
    [
        "name,count,capacity,depot,hours,shift,longest route,fixed cost\n"
        "van,2,7.5,South,8:00-17:00,6h,90,20\nold,0,1,South,,,,\ntruck,,,north,,,,",
        "Our vans\nVehicle;Number;Capacity (kg);Home depot;Start;End;Max hours;Range;Cost;Notes\n"
        "van;2;7,5;3;8:00;5 PM;6;90;20;new\ntruck;;;1",
    ],
)
def test_a_fleet(read, fleet):
    found = read(DEPOTS, fleet=fleet, speed=30).day.fleet
    assert found == (Vehicle(2, 7.5, 2, 480, 1020, 360, 90, 20, "van"), Vehicle(depot=0, name="truck"))


def test_options_fill_the_gaps_of_a_fleet(read):
    problem = read(LOADS, fleet="count,capacity\n1,5\n2,", capacity=9, max_distance=30, start="Depot")
    assert problem.day.fleet == (Vehicle(1, 5, 0, max_distance=30), Vehicle(2, 9, 0, max_distance=30))
    last = "name,x,y,demand\nA,3,0,4\nDepot,0,0,0"
    assert read(last, fleet=[Vehicle(capacity=5)], vehicles=3).day.fleet == (Vehicle(3, 5, 1),)


def test_one_capacity_and_nothing_else_is_no_day(read):
    problem = read(LOADS, fleet="capacity\n9")
    assert (problem.kind, problem.capacity, problem.start) == ("routes", 9, 0)
    assert read(stops("opens,service", ",", ",", ",")).kind == "tour"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (stops("opens,closes", ",", "8:00,9:00", ","), {}, "Give a --speed"),
        (LOADS, {"capacity": 9, "max_duration": "8h"}, "Give a --speed"),
        (stops("window", "", "22:00-2:00", ""), {"speed": 9}, "line 3: its hours end before they begin"),
        (stops("window", "", "8:00-12:00 / 14:00-18:00", ""), {"speed": 9}, "expected one window"),
        (stops("closes", "", "2027-03-01 09:00", "2027-03-02 09:00"), {"speed": 9}, "a plan covers one date"),
        (stops("due date", "", "2027-03-01", ""), {"speed": 9}, "--column ignore='due date'"),
        (stops("opens", "", "noonish", ""), {"speed": 9}, "line 3, column 'opens': expected a time"),
        (stops("service", "", "10:00", ""), {"speed": 9}, "as in 0:10"),
        (stops("service", "5", "5", "5"), {"speed": 9}, "has a service time"),
        (stops("Auf,Zu", ",", "8:00,9:00", ","), {}, "--column opens='Auf' --column closes='Zu'"),
        (stops("vehicle type", "", "van", ""), {}, "may state a constraint"),
        (stops("what", "", "pickup", "delivery"), {}, "may state a constraint"),
        (stops("depot", "", "North", "South"), {}, "may state a constraint"),
        (stops("demand,pickup", ",", "4,1", "2,5"), {"capacity": 9}, "both a delivery and a pickup"),
        (stops("demand (kg),pickup (t)", ",", "4,", ",5"), {"capacity": 9}, "different units"),
        (stops("type", "", "delivery", "pickup"), {}, "neither a load nor a delivery"),
        (stops("type,load", ",0", "pickup and delivery,1", "pickup,2"), {}, "neither a pickup nor a delivery"),
        (stops("pair", "", "1", "1"), {}, "which of them picks up"),
        (stops("pair,type", ",", "1,pickup", "2,delivery"), {}, "one pickup and one delivery"),
        (stops("deliver to,load", ",0", "B,3", ",4"), {"capacity": 9}, "just what the first picks up"),
        (stops("deliver to", "", "C", ""), {}, "one other stop"),
        (stops("pickup", "", "1", "2"), {}, "--capacity"),
        (stops("prize", "", "1", "2"), {}, "--max-distance"),
        (stops("prize", "", "1", "2"), {"max_distance": 9, "vehicles": 2}, "one trip"),
        (DEPOTS, {"capacity": 9, "vehicles": 2}, "not --vehicles"),
        (DEPOTS, {"capacity": 9, "start": "North"}, "--start does not apply"),
        (DEPOTS, {"fleet": "count\n2"}, "a column headed depot"),
        (DEPOTS, {"fleet": "count,depot\n2,North"}, "no vehicle starts at node 3"),
        (LOADS, {"fleet": "count,depot\n2,Yard"}, "vans.csv: line 2: the depot 'Yard'"),
        (LOADS, {"fleet": "count,depot\n2,Depot", "start": "A"}, "but the fleet starts at"),
        (LOADS, {"fleet": "count\n2.5"}, "positive whole number"),
        (LOADS, {"fleet": "count,break\n2,30"}, "'break' is not read"),
        (LOADS, {"fleet": "name,capacity\nvan 1,5\nvan 2,5"}, "single vehicles"),
        (LOADS, {"fleet": "name,count\nvan,2\nPrinted on Monday"}, "line 3 says nothing"),
        (stops("opening hours", "", "8.30-12.00", ""), {"speed": 9}, "clock time or decimal hours"),
        (stops("opens", "", "8.30", ""), {"speed": 9, "time_unit": "h"}, "clock time or decimal hours"),
        (LOADS, {"vehicles": 2}, "give a capacity"),
        (LOADS.replace("demand", "crates"), {"fleet": "capacity\n5"}, "--column demand='crates'"),
        (stops("Time on site (min)", "", "5", "9"), {}, "may state a constraint"),
        (stops("type,closes", "Depot,", "Shop,9:00", "Warehouse,"), {"speed": 9}, "'Warehouse' may be a depot or"),
        (stops("type,demand", ",", "Pickup,4", "Return,4"), {}, "'Return' may be a pickup"),
        (stops("type,demand", "depot,", "Delivery,4", "PU,4"), {}, "'PU' may be a pickup"),
        (stops("type,demand", "depot,", "Delivery,4", "P,4"), {}, "'P' may be a pickup"),
        (LOADS, {"fleet": "number,capacity\n101,5\n102,5"}, "may count the vehicles"),
        (stops("window", "", "9:00-12:00", "1:00-3:00"), {"speed": 9}, "at night or in the afternoon"),
        (stops("opens,closes", ",", "9:00,12:00", "2:00,4:30"), {"speed": 9}, "at night or in the afternoon"),
        (stops("demand,slot", ",", "1,AM", "1,PM"), {}, "'slot' is not read"),
        (stops("demand,date", ",", "1,2027-01-08", "1,2027-01-09"), {}, "'date' is not read"),
        (
            stops("Load time", "", "45", "45"),
            {},
            "constraint. If it is the time that a stop takes, give --column service=",
        ),
        (stops("Weight (kg)", "", "400", "400"), {"capacity": 800}, "--column demand='Weight (kg)'"),
        (LOADS, {"fleet": "2,5"}, "needs a header"),
        (LOADS, {"fleet": "count,capacity\n2,5", "capacity": 9}, "--capacity does not apply"),
        (LOADS, {"fleet": "count,capacity\n2,5", "vehicles": 9}, "--vehicles does not apply"),
        (LOADS.replace("demand", "demand (kg)"), {"fleet": "capacity (t)\n5"}, "loads are in kg"),
        (LOADS, {"max_duration": "soon"}, "such as 8:00"),
        (LOADS, {"vehicles": 0}, "positive whole number"),
        (LOADS, {"time_unit": "h"}, "--time-unit does not apply"),
        (LOADS, {"sheet": "a"}, "--sheet does not apply"),
        pytest.param("x,y,opens\n" + "1,2,8:00\n" * 2002, {"speed": 9}, "limit is 2,000 stops", id="large"),
    ],
)
def test_faults_are_named(read, text, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(text, **options)


@pytest.mark.parametrize("heading", ["Stop (min)", "dwell"])
def test_other_headings_of_service_times(read, heading):
    assert read(stops(heading, "", "45", "30"), speed=30).day.service.tolist() == [0, 45, 30]


@pytest.mark.parametrize("cell", ["01:00-03:00", "1:00-3:00 AM"])
def test_hours_that_say_night_are_at_night(read, cell):
    assert read(stops("window", "", "9:00-12:00", cell), speed=30).day.windows[2].tolist() == [60, 180]


def test_dates_and_types_that_constrain_nothing_are_passed_over(read):
    assert read(stops("date,type", ",", "2027-01-08,P", "2027-01-09,Return")).kind == "tour"
    assert read(stops("demand,date,type", ",,", "1,2027-01-08,P", "1,2027-01-08,Q"), capacity=5).kind == "routes"


def test_arrays_state_a_day():
    day = Day([Vehicle(2)], windows=[[0, 9], [1, 2], [0, 30]], pace=1)
    problem = Problem.from_array([[0, 0], [3, 0], [3, 4]], demands=[1, 2, 0], day=day).stated(capacity=5)
    assert (problem.kind, problem.start, problem.day.fleet) == ("day", 2, (Vehicle(2, 5, 2),))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"windows": [[0, 1]]}, "shape"),
        ({"windows": [[0, 1], [2, 1], [0, 1]]}, "node 2: its window"),
        ({"service": [0, np.nan, 1]}, "node 2: its service"),
        ({"service": [0, 1, 1]}, "--speed"),
        ({"durations": np.ones((3, 3))}, "to itself"),
        ({"pace": -1}, "pace"),
        ({"pairs": [(1, 3, 1)]}, "two rows"),
        ({"pairs": [(1, 2, 1), (2, 1, 1)]}, "another load"),
        ({"fleet": [Vehicle(depot=3)]}, "its depot"),
        ({"fleet": [Vehicle(earliest=5, latest=4)]}, "end before"),
        ({"fleet": [Vehicle(capacity=np.nan)]}, "capacity"),
        ({"fleet": [Vehicle(depot=0), Vehicle(depot=1), Vehicle()]}, "several depots"),
    ],
)
def test_a_day_is_checked(fields, message):
    with pytest.raises(ValueError, match=message):
        dataclasses.replace(Problem.from_array([[0, 0], [3, 0], [3, 4]]), day=Day(**fields)).stated()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 1439), st.text("0123456789:.,- hapm", max_size=12))
def test_every_minute_reads_back_and_noise_is_an_error_or_a_time(minute, noise):
    hour, rest = divmod(minute, 60)
    for text in f"{hour}:{rest:02}", f"{hour % 12 or 12}:{rest:02} {'AP'[hour // 12]}M", f"{hour}h{rest:02}":
        assert to_time(text).value == minute
    try:
        window = to_window(noise)
    except ValueError:
        return
    assert not any(time.value < 0 for time in window)


def test_spaces_after_the_commas_are_no_delimiters(read):
    text = "name, x, y, load (kg), opens, closes\nDepot, 0, 0, 0, 6:00, 18:00\nMill, 3, 4, 2, 8:00, 11:30"
    problem = read(text, capacity=5, speed=40)
    assert (problem.demands.tolist(), problem.day.windows[1].tolist()) == ([0, 2], [480, 690])

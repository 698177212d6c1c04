"""Job-shop files."""

import csv

import pytest

from ptrjax.formats import Shop, read_problem
from ptrjax.formats.shops import is_shop

TEXT = "# a comment\n3 2\n\n0 3  1 2\n1 4\t0 1\n0 2  1 3 \n"


def read(tmp_path, text, **options):
    (tmp_path / "mill.txt").write_text(text)
    return read_problem(tmp_path / "mill.txt", **options)


def test_a_file_is_read_with_no_option(tmp_path):
    shop = read(tmp_path, TEXT)
    assert (shop.name, shop.kind, len(shop), shop.lower_bound) == ("mill", "shop", 6, 9)
    assert (shop.machines.tolist(), shop.durations.tolist()) == ([[0, 1], [1, 0], [0, 1]], [[3, 2], [4, 1], [2, 3]])


@pytest.mark.parametrize(
    "text",
    [
        "3 2\n0 1\n5 5\n7 7\n",
        "3 2\n1 0 1\n2 5 5\n3 7 7\n",
        "3 1\n0 4\n1 5\n0 2\n",
        "0 1 2 3\n1 0 4 5\n2 4 0 6\n3 5 6 0\n",
        "0 2\n2 0\n",
        "C101\n\nVEHICLE\nNUMBER CAPACITY\n25 200\n0 40 50 0 0 1236 0\n",
        "NAME : a\nTYPE : TSP\n",
        "",
    ],
)
def test_other_files_are_not_shops(text):
    assert not is_shop(text)


def test_one_machine_may_be_points_so_it_asks(tmp_path):
    with pytest.raises(ValueError, match=r"points or as a job shop.*--layout points"):
        read(tmp_path, text := "3 1\n0 4\n0 5\n0 2\n")
    assert len(read(tmp_path, text, layout="points")) == 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3 2\n", "4 2\n", "has 3 jobs, but its first line says 4"),
        ("3 2\n", "2 2\n", "line 6 comes after the last of the job shop's 2 jobs"),
        ("3 2\n", "501 2\n", "1 to 500 jobs.*not 501 jobs on 2 machines"),
        ("1 4\t", "", "line 5 has 2 numbers and not 4"),
        ("1 4", "1 4.5", "line 5 has '4.5'"),
        ("1 4", "1 -4", "line 5 has '-4'"),
        ("1 4", "2 4", "line 5 does not visit machine 1. A job visits each of the machines 0 to 1 once"),
        ("1 4", "1 4000000000", "line 5 has the duration 4000000000"),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, TEXT.replace(old, new))


@pytest.mark.parametrize("durations", [[[1, 2, 3]], [[1, 0.5]], [[1, float("nan")]], [[1, -1]], [["1", "2"]]])
def test_a_shop_checks_its_arrays(durations):
    with pytest.raises(ValueError, match="duration"):
        Shop("", [[0, 1]], durations)


def test_published_files(shared):
    for row in csv.DictReader((shared / "data/jssp/best_known.csv").read_text().splitlines()):
        shop = read_problem(shared / f"data/jssp/{row['name']}.txt")
        assert shop.machines.shape == (int(row["jobs"]), int(row["machines"]))
        assert shop.lower_bound <= int(row["lower_bound"])

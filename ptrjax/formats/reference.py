"""Best known costs of a test set."""

import csv
import os

import numpy as np


def read_reference_costs(path: str | os.PathLike[str]) -> np.ndarray:
    """From a CSV file with the columns `index` and `length`, one row for each instance from 0."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        try:
            rows = sorted((int(row["index"]), float(row["length"])) for row in csv.DictReader(file))
        except (KeyError, TypeError, ValueError, csv.Error) as error:
            raise ValueError(f"{path} must be CSV with the numeric columns index and length: {error}") from None
    if [index for index, _ in rows] != list(range(len(rows))) or not all(0 < cost < np.inf for _, cost in rows):
        raise ValueError(f"{path} must give one positive length for each index from 0")
    return np.array([cost for _, cost in rows])

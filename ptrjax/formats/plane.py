"""Any problem as points in the plane, for the network and for drawing."""

import numpy as np

from ptrjax.formats.distances import geo_radians
from ptrjax.formats.problem import Problem


def in_plane(problem: Problem) -> np.ndarray:
    """Points [N, 2] whose straight-line distances follow the problem's costs, up to scale."""
    if problem.matrix is not None:
        return _embedded(problem.matrix)
    assert problem.coordinates is not None
    to_radians = {"GEO": geo_radians, "GREAT_CIRCLE": np.radians}.get(problem.metric)
    return _mapped(*to_radians(problem.coordinates).T) if to_radians else problem.coordinates  # type: ignore[operator]


def for_drawing(problem: Problem) -> np.ndarray:
    return problem.coordinates if problem.matrix is not None and problem.coordinates is not None else in_plane(problem)


def _mapped(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    # Cut the globe at the widest gap between longitudes, so that a route across the date line stays whole.
    ordered = np.sort(longitude % (2 * np.pi))
    west = ordered[np.diff(ordered, prepend=ordered[-1] - 2 * np.pi).argmax()]
    east = (longitude % (2 * np.pi) - west) % (2 * np.pi)
    return np.degrees(np.stack([east * np.cos(latitude.mean()), latitude], axis=-1))


def _embedded(matrix: np.ndarray) -> np.ndarray:
    """Classical multidimensional scaling, with the two leading directions found by subspace iteration."""
    cheaper = np.minimum(matrix, matrix.T)
    # The huge cost of a missing road would otherwise decide the whole picture.
    squared = np.minimum(cheaper, 8 * np.median(cheaper) or np.inf) ** 2
    gram = (squared.mean(0) + squared.mean(1, keepdims=True) - squared.mean() - squared) / 2
    basis = np.random.default_rng(0).normal(size=(len(matrix), 8))
    for _ in range(12):
        basis = np.linalg.qr(gram @ basis).Q
    values, vectors = np.linalg.eigh(basis.T @ gram @ basis)
    points = (basis @ vectors * np.sqrt(np.maximum(values, 0)))[:, :-3:-1]
    return np.pad(points, ((0, 0), (0, 2 - points.shape[1])))

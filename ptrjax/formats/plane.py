"""Any problem as points in the plane, for the network and for drawing."""

import warnings

import numpy as np

from ptrjax.formats.distances import ON_GLOBE, geo_radians
from ptrjax.formats.problem import Problem


def in_plane(problem: Problem) -> np.ndarray:
    """Points [N, 2] whose straight-line distances follow the problem's costs, up to scale."""
    if problem.matrix is not None:
        return _embedded(problem.matrix)
    assert problem.coordinates is not None
    if not is_on_globe(problem):
        return problem.coordinates
    longitude, latitude = _degrees(problem).T
    return np.column_stack([(longitude - longitude.min()) * np.cos(np.radians(latitude.mean())), latitude])


def is_on_globe(problem: Problem) -> bool:
    return problem.metric in ON_GLOBE


def for_drawing(problem: Problem) -> np.ndarray:
    """On the globe, degrees of longitude and latitude."""
    if problem.coordinates is None:
        return in_plane(problem)
    return _degrees(problem) if is_on_globe(problem) else problem.coordinates


def _degrees(problem: Problem) -> np.ndarray:
    assert problem.coordinates is not None
    latitude, longitude = (
        np.degrees(geo_radians(problem.coordinates)) if problem.metric == "GEO" else problem.coordinates
    ).T
    # Cut the globe at the widest gap between longitudes, so that a route across the date line stays whole.
    ordered = np.argsort(longitude % 360)
    around = longitude[ordered] % 360
    west = longitude[ordered[np.diff(around, prepend=around[-1] - 360).argmax()]]
    return np.column_stack([west + (longitude - west) % 360, latitude])


def _embedded(matrix: np.ndarray) -> np.ndarray:
    """Classical multidimensional scaling: the two leading eigenvectors of the centred squared costs."""
    from scipy.sparse.linalg import lobpcg  # slow to import, and only a matrix needs it

    cheaper = np.minimum(matrix, matrix.T)
    # The huge cost of a missing road would otherwise decide the whole picture.
    squared = np.minimum(cheaper, 8 * np.median(cheaper) or np.inf) ** 2
    gram = np.pad((squared.mean(0) + squared.mean(1, keepdims=True) - squared.mean() - squared) / 2, (0, 1))
    scale = np.abs(gram).max() or 1
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a small matrix, or a rough result
        values, vectors = lobpcg(gram / scale, np.random.default_rng(0).normal(size=(len(gram), 2)))
    return vectors[:-1] * np.sqrt(scale * np.maximum(values, 0))

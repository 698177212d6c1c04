"""Compares two models' summaries of the same methods by a paired bootstrap (Koehn, 2004)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ptrjax.corpus.metrics import METRICS

RESAMPLES = 2000
_INTERVAL = (2.5, 97.5)  # percentiles


def paired_bootstrap(
    first: Sequence[str], second: Sequence[str], references: Sequence[str], seed: int = 0
) -> dict[str, Any]:
    """For each metric: both scores, `difference` (first minus second), its 95% interval `low` to `high`, and `p`."""
    statistics = [[x.statistics(texts, references) for texts in (first, second)] for x in METRICS.values()]
    table = np.concatenate([rows for both in statistics for rows in both], axis=1)
    rng, count = np.random.default_rng(seed), len(references)
    sums = np.stack([np.bincount(rng.integers(count, size=count), minlength=count) @ table for _ in range(RESAMPLES)])
    resampled = np.split(sums, np.cumsum([2 * rows.shape[1] for rows, _ in statistics])[:-1], axis=1)
    results: dict[str, Any] = {"instances": count}
    for (name, metric), both, drawn in zip(METRICS.items(), statistics, resampled, strict=True):
        ours, theirs = (metric.of_sums(rows.sum(0)) for rows in both)
        gaps = np.array([metric.of_sums(a) - metric.of_sums(b) for a, b in zip(*np.split(drawn, 2, 1), strict=True)])
        gaps = gaps.round(9)  # equal scores may differ by the order of a sum
        low, high = np.percentile(gaps, _INTERVAL).tolist()
        p = min(1.0, 2 * (1 + int(min((gaps <= 0).sum(), (gaps >= 0).sum()))) / (1 + RESAMPLES))
        results[name] = {"first": ours, "second": theirs, "difference": ours - theirs, "low": low, "high": high, "p": p}
    return results

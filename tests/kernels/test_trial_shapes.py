"""A trial runs the variant of a kernel that the user's call will run, at a size that fills an H100."""

import jax
import pytest

from benchmarks.checks import CHECKS
from ptrjax.decoding.selftest import RolloutCase
from ptrjax.kernels.dispatch import choices_in
from ptrjax.kernels.selftest import GatherCase, GlimpseCase, GRUCase, PointerCase
from ptrjax.tasks import CVRP, TSP, Sequencer
from tests.support import kernels_in

MULTIPROCESSORS = 132
DEFAULTS = (  # the calls of the default recipes on a GPU
    RolloutCase(TSP(100), 64, 100, True, width=128, num_heads=8, num_layers=0),
    RolloutCase(CVRP(100), 1024, 100, False, width=128, num_heads=8, num_layers=0),
    GlimpseCase(1, 10_000, 100, 128, 8, gathered=False),
    GatherCase(1, 10_000, 100, 128),
    PointerCase("dot", "index", 1, 10_000, 100, 128, bias="table", clip=10.0, dtype="bfloat16"),
    PointerCase("dot", "index", 5, 14, 30_000, 256, True, "item", "none", dtype="bfloat16"),
    GRUCase(2, 50, 256),
)


def first_call(case):
    """Its trial, and its sizes."""
    choices = choices_in(case.program("auto"), *jax.eval_shape(case.inputs))
    backends, call, arguments = next(x for x in choices if x.backends[0].on_trial)
    return backends[0].trial_for(call, arguments), call.sizes


@pytest.mark.parametrize(
    "case", [*DEFAULTS, *CHECKS[1:5], CHECKS[8], RolloutCase(Sequencer(), 8, 8, True, num_layers=0)], ids=str
)
def test_a_trial_is_of_the_class_that_it_stands_for_and_fills_the_gpu(case):
    trial, _ = first_call(case)
    again, sizes = first_call(trial.case)
    assert again.shape_class == trial.shape_class
    if isinstance(case, GRUCase):
        assert sizes["batch"] >= 16 * MULTIPROCESSORS
    else:
        assert sizes["batch"] * -(-sizes["steps"] // 64) >= MULTIPROCESSORS


def test_near_sizes_share_a_trial_and_other_variants_do_not():
    def shape_class(items=100, width=128, **options):
        return first_call(PointerCase("dot", "index", 8, 100, items, width, **options))[0].shape_class

    assert shape_class() == shape_class(120) == shape_class(mask="bool", temperature=2.0)
    others = [{"items": 130}, {"width": 64}, {"bias": "table"}, {"shared_keys": True}, {"dtype": "bfloat16"}]
    assert len({shape_class(**x) for x in [{}, *others]}) == 1 + len(others)


@pytest.mark.parametrize("case", DEFAULTS, ids=str)
def test_a_default_recipes_trial_lowers_for_cuda(lowering, case):
    tried = first_call(case)[0].case
    assert kernels_in(tried.program("pallas"), *jax.eval_shape(tried.inputs))

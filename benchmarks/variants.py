"""Every branch of every kernel against its definition, each in a child process that may crash or hang."""

import dataclasses

from benchmarks.checks import CHECKS, ROLLOUT_CHECKS
from benchmarks.suite import case, on_cpu
from ptrjax.kernels.trials import child


def cases(setup):
    for subject in setup.pick(CHECKS[-1:], (*ROLLOUT_CHECKS, *CHECKS)):
        subject = dataclasses.replace(subject, dtype="float32") if on_cpu() else subject
        yield case(f"variant: {subject}", measure, setup, subject)


def measure(setup, subject):
    name = setup.implementations()[0]
    verdict = child.run_trial(subject, name, 120)
    assert verdict.outcome == "right", verdict.reason
    yield {"by": name, "error": verdict.error, "XLA's time over its own": verdict.speed_up}

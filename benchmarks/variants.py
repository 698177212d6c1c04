"""Every branch of every kernel against its definition, each in a child process that may crash or hang."""

import dataclasses

import jax

from benchmarks.checks import CHECKS, ROLLOUT_CHECKS
from benchmarks.suite import case, on_cpu
from ptrjax.kernels.dispatch import choices_in
from ptrjax.kernels.selftest import TOLERANCES, Case
from ptrjax.kernels.trials import child


def cases(setup):
    for subject in setup.pick(CHECKS[-1:], (*ROLLOUT_CHECKS, *CHECKS)):
        if on_cpu():
            subject = dataclasses.replace(subject, dtype="float32")
        if on_cpu() and not isinstance(subject, Case):  # XLA takes minutes over the rollouts that fill a GPU
            subject = dataclasses.replace(subject, batch=min(subject.batch, 16))
        yield case(f"variant: {subject}", measure, setup, subject)


def kernels_for(subject):
    """Those that can take the subject's own operation here, which is the last that it calls."""
    backends, call, _ = choices_in(subject.program("auto"), *jax.eval_shape(subject.inputs))[-1]
    return [x.name for x in backends[:-1] if not x.obstacle(call)]


def measure(setup, subject):
    for name in kernels_for(subject) if isinstance(subject, Case) else setup.implementations()[:1]:
        verdict = child.run_trial(subject, name, 120)
        # cuDNN does not promise that its gradients repeat bit for bit.
        only_varies = name == "cudnn" and verdict.error is not None and verdict.error <= TOLERANCES[subject.dtype]
        assert verdict.outcome == "right" or only_varies, verdict.reason
        repeats = {"repeats": verdict.outcome == "right"} if name == "cudnn" else {}
        yield {"by": name, "error": verdict.error, "XLA's time over its own": verdict.speed_up, **repeats}

"""Checks that a task or a network keeps its contract, so that its author finds mistakes before training."""

from ptrjax.testing.faults import NetError, TaskError
from ptrjax.testing.net import check_net
from ptrjax.testing.task import check_task

__all__ = ["NetError", "TaskError", "check_net", "check_task"]

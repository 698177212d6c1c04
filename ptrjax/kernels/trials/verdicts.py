"""Decides whether a kernel has won its trial. A trial runs once, its verdict is cached on disk, and all hosts agree."""

import contextlib
import functools
import hashlib
import json
import logging
import os
import threading
import uuid
from pathlib import Path
from typing import Any

import jax
import jaxlib

import ptrjax
from ptrjax.devices.machine import cache_folder
from ptrjax.kernels.sources import source_digest
from ptrjax.kernels.trials import child
from ptrjax.kernels.trials.base import NO_START, Trial, Verdict

_HOST_SECONDS = 120.0  # for another host to finish its trial
_OFF = Verdict("untried", "trials are turned off by PTRJAX_TRIALS=0")
_log = logging.getLogger("ptrjax")
_lock = threading.Lock()
_settled: dict[str, Verdict] = {}  # by `_key`; a program must not get one back end in one trace and another in the next


def verdict_on(backend: str, trial: Trial, *, again: bool = False) -> Verdict:
    """Returns the verdict for a back end on a class of calls, running the trial if none is cached.

    It computes nothing in this process, so it may be called while JAX is tracing. With `again`, the trial is run even
    if a verdict is cached, and nothing is logged.
    """
    key = _key(backend, trial.shape_class)
    with _lock:
        if again or key not in _settled:
            own = _own_verdict(key, backend, trial, again)
            _settled[key] = _agreed(key, own)
            if own.won and not _settled[key].won:
                _report_loss(backend, trial, _settled[key])
        return _settled[key]


def _own_verdict(key: str, backend: str, trial: Trial, again: bool) -> Verdict:
    if (setting := os.environ.get("PTRJAX_TRIALS") or "1") not in ("0", "1"):
        raise ValueError(f"PTRJAX_TRIALS must be 0 or 1, not {setting!r}")
    if setting == "0":
        return _OFF
    if not again:
        if saved := _load(key):
            return saved
        if earlier := next((x for x in _settled.values() if x.reason.startswith(NO_START)), None):
            return earlier
        _announce()
    verdict = child.run_trial(trial.case, backend)
    if verdict.outcome != "untried":
        _save(key, trial, verdict)
    if not again and not verdict.won:
        _report_loss(backend, trial, verdict)
    return verdict


def _report_loss(backend: str, trial: Trial, verdict: Verdict) -> None:
    _log.warning("The %s kernel is not used for %s: %s.", backend, trial.shape_class, verdict.reason)


@functools.cache
def _announce() -> None:
    device = jax.local_devices()[0].device_kind
    _log.warning("Trying the fused kernels on this %s, once. It can take a minute; PTRJAX_TRIALS=0 skips it.", device)


def _key(backend: str, shape_class: str) -> str:
    versions = f"jax {jax.__version__}, jaxlib {jaxlib.__version__}, ptrjax {ptrjax.__version__} {source_digest()}"
    return f"{jax.local_devices()[0].device_kind}; {versions}; {backend}; {shape_class}"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _file(key: str) -> Path | None:
    folder = cache_folder()
    return folder and folder / "trials" / f"{_digest(key.encode())}.json"


def _load(key: str) -> Verdict | None:
    file = _file(key)
    try:
        return Verdict(**json.loads(file.read_text())["verdict"]) if file else None
    except (OSError, ValueError, TypeError, KeyError):
        return None


def _save(key: str, trial: Trial, verdict: Verdict) -> None:
    if file := _file(key):
        with contextlib.suppress(OSError):
            file.parent.mkdir(exist_ok=True)
            draft = file.with_suffix(f".{uuid.uuid4().hex}")
            draft.write_text(json.dumps({"key": key, "case": str(trial.case), "verdict": verdict._asdict()}, indent=1))
            draft.replace(file)


def _agreed(key: str, verdict: Verdict) -> Verdict:
    """Returns a verdict that all hosts share: a win only if the kernel won on each.

    A collective operation would wait for ever if only one host made the call, so this uses the coordinator's key-value
    store, in which a key can be set only once. JAX has no public name for that store.
    """
    if jax.process_count() == 1:
        return verdict
    from jax._src.distributed import global_state

    store: Any = global_state.client

    def name(owner: object) -> str:
        return f"ptrjax/trials/{_digest(key.encode())}/{owner}"

    def offer(owner: object, verdict: Verdict) -> None:
        try:
            store.key_value_set(name(owner), json.dumps(verdict))
        except jax.errors.JaxRuntimeError as error:
            if "ALREADY_EXISTS" not in str(error):
                raise

    def fetch(owner: object) -> Verdict:
        return Verdict(*json.loads(store.blocking_key_value_get(name(owner), int(1000 * _HOST_SECONDS))))

    offer(jax.process_index(), verdict)
    if verdict.won:
        try:
            verdict = next((x for x in map(fetch, range(jax.process_count())) if not x.won), verdict)
        except jax.errors.JaxRuntimeError:
            verdict = Verdict("untried", f"another host gave no verdict in {_HOST_SECONDS:g} s")
    offer("all", verdict)
    return fetch("all")

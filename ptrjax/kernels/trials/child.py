"""Runs trials in a child process, so that a kernel that crashes or hangs cannot harm the user's."""

import atexit
import collections
import contextlib
import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading

import jax

from ptrjax.kernels.trials.base import MARK, Phase, Subject, Verdict, failure

PHASE_SECONDS = 60.0  # for each of: starting, making inputs, the kernel's turn, XLA's turn
MOST_BYTES = 10**9  # of GPU memory, for the child
_IDLE_SECONDS = 20.0  # a child waits this long for the next trial, and then gives its memory back
_STOPPED_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")  # the first is also how a system frees memory

_lock = threading.RLock()
_child: "_Child | None" = None
_idle_timer: threading.Timer | None = None


def run_trial(case: Subject, implementation: str, seconds: float | None = None) -> Verdict:
    """Tries one back end on one case in the child process. It returns a verdict even if the child crashes or hangs.

    Starting JAX takes seconds, so the child is reused for further trials, unless something went wrong in it.
    """
    global _child, _idle_timer
    with _lock:
        if _idle_timer:
            _idle_timer.cancel()
        verdict = None
        try:
            _child = _child or _Child()
            verdict = _child.request(case, implementation, seconds or PHASE_SECONDS)
        except OSError as error:
            verdict = failure("crashed", "start", f"raised {error!r}")
        finally:
            if verdict is None or verdict.outcome != "right":
                stop()
        _idle_timer = threading.Timer(_IDLE_SECONDS, stop)
        _idle_timer.daemon = True
        _idle_timer.start()
        return verdict


@atexit.register
def stop() -> None:
    """Ends the child, if there is one."""
    global _child
    with _lock:
        if _child:
            _child.kill()
        _child = None


def child_environment(device: jax.Device) -> dict[str, str]:
    """Returns the child's environment variables.

    JAX has probably reserved three quarters of the GPU's memory for this process, so the child is told to allocate only
    what it needs, up to `MOST_BYTES`.
    """
    environment = dict(os.environ)
    shares = [environment.pop(name, "") for name in ("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION")]
    if our_bytes := (device.memory_stats() or {}).get("bytes_limit"):
        our_share = float(shares[0] or shares[1] or 0.75)
        environment["XLA_CLIENT_MEM_FRACTION"] = str(our_share * MOST_BYTES / our_bytes)
    for name in ("jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"):
        if (value := jax.config.values[name]) is not None:
            environment[name.upper()] = str(value)
    if device.platform == "cpu":
        environment["JAX_PLATFORMS"] = "cpu"
    return environment | {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "PTRJAX_TRIALS": "0",  # a trial starts no trial of its own
        "PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path),  # ptrjax may not be installed
    }


class _Child:
    def __init__(self) -> None:
        device = jax.local_devices()[0]
        program = ["-P", "-m", "ptrjax.kernels.trials.worker", device.device_kind, str(device.local_hardware_id or 0)]
        self.process = subprocess.Popen(
            [sys.executable or "python", *program],
            env=child_environment(device),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for the parent
        )
        self.messages: queue.SimpleQueue[dict | None] = queue.SimpleQueue()
        self.output: collections.deque[str] = collections.deque(maxlen=50)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in (x.decode(errors="replace").strip() for x in lines):
                if line.startswith(MARK):
                    self.output.clear()
                    self.messages.put(json.JSONDecoder().raw_decode(line, len(MARK))[0])
                elif line:
                    self.output.append(line)
        self.process.wait()
        self.messages.put(None)

    def request(self, case: Subject, implementation: str, seconds: float) -> Verdict:
        assert self.process.stdin
        self.process.stdin.write(pickle.dumps((case, implementation, seconds)))
        self.process.stdin.flush()
        phase: Phase = "start"
        while True:
            try:
                message = self.messages.get(timeout=seconds if phase != "start" else max(seconds, PHASE_SECONDS))
            except queue.Empty:
                # The output shows if it hung in XLA's allocator, waiting for memory, which is not the kernel's fault.
                return failure("hung", phase, f"did not finish in {seconds:g} s", " ".join(list(self.output)))
            if message is None:
                return self._death(phase)
            if "verdict" in message:
                return Verdict(*message["verdict"])
            phase = message["phase"]

    def _death(self, phase: Phase) -> Verdict:
        status = self.process.returncode
        how = next((x.name for x in signal.Signals if x == -status), f"status {status}")
        if how in _STOPPED_FROM_OUTSIDE:
            return Verdict("untried", f"its trial was stopped by {how}")
        last_words = f" ({self.output[-1][:200]})" if self.output else ""
        return failure("crashed", phase, f"crashed with {how}{last_words}", " ".join(self.output))

    def kill(self) -> None:
        assert self.process.stdin
        self.process.kill()
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):  # a process that is stuck in the driver may linger
            self.process.wait(10)

"""Progress bars on standard error."""

import io
import math
import sys
import threading
import time
from typing import Any

_DELAY = 4.0  # seconds
_INTERVAL_ON_SCREEN, _INTERVAL_IN_FILE = 0.2, 30.0
_MOST_UPDATES_IN_FILE = 20
_BAR = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"


def new_bar(total: float, leave: bool = True, **options: Any) -> Any:
    """A tqdm bar. In a file or a pipe it is drawn seldom, however long the work takes, and is always left."""
    from tqdm import tqdm  # a short run does without its import, its lock and its thread

    # A notebook's stream is no terminal either, but it redraws as one does.
    if isinstance(sys.stderr, io.TextIOWrapper) and not sys.stderr.isatty():
        step = total / _MOST_UPDATES_IN_FILE
        return tqdm(total=total, mininterval=_INTERVAL_IN_FILE, maxinterval=math.inf, miniters=step, **options)
    return tqdm(total=total, mininterval=_INTERVAL_ON_SCREEN, miniters=0, leave=leave, **options)


class Progress:
    """A bar that appears if the work turns out to be long, and that any thread may advance.

    Use it with `contextlib.closing`.
    """

    def __init__(self, title: str, total: float = 1) -> None:
        self._title, self._total, self._done = title, total, 0.0
        self._started, self._lock = time.monotonic(), threading.Lock()
        self._bar: Any = None

    def advance(self, amount: float) -> None:
        with self._lock:
            self._done = min(self._done + amount, self._total)
            if self._bar is not None:
                self._bar.update(self._done - self._bar.n)
            elif sys.stderr and time.monotonic() - self._started > _DELAY:
                self._bar = new_bar(self._total, False, desc=self._title, initial=self._done, bar_format=_BAR)

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()

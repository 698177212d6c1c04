"""Progress on standard error, for work that turns out to be long."""

import sys
import threading
import time
from typing import Any

_DELAY = 4.0  # seconds
_INTERVAL_ON_SCREEN, _INTERVAL_IN_FILE = 0.2, 30.0
_BAR = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left"


class Progress:
    """A bar that any thread may advance. Use it with `contextlib.closing`."""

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
                from tqdm import tqdm  # a short run does without its import, its lock and its thread

                on_screen = sys.stderr.isatty()
                interval = _INTERVAL_ON_SCREEN if on_screen else _INTERVAL_IN_FILE
                self._bar = tqdm(
                    desc=self._title,
                    total=self._total,
                    initial=self._done,
                    bar_format=_BAR,
                    mininterval=interval,
                    miniters=0,
                    leave=not on_screen,
                )

    def close(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()

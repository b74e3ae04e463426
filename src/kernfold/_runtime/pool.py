"""Helper threads that wait between the passes of one call, and end with it.

Starting a thread takes as long as a pass over a small matrix.
"""

import functools
import queue
import threading
from collections.abc import Callable
from typing import Any


def _run_unclaimed(job: Callable[[], None], claim: Any) -> bool:
    if claim.acquire(blocking=False):
        try:
            job()
        finally:
            claim.release()
    return True


def _serve(jobs: "queue.SimpleQueue[Callable[[], bool]]") -> None:
    while jobs.get()():
        pass


class _Pool(threading.local):
    """Each calling thread's own helpers."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], bool]] = queue.SimpleQueue()
        self._helpers: list[threading.Thread] = []

    def share(self, job: Callable[[], None], count: int) -> None:
        """Run `job` on this thread, and on those of `count` - 1 helpers that wake in time."""
        claims = [threading.Lock() for _ in range(count - 1)]
        for number, claim in enumerate(claims):
            self._jobs.put(functools.partial(_run_unclaimed, job, claim))
            if number == len(self._helpers):
                self._helpers.append(
                    threading.Thread(target=_serve, args=[self._jobs], daemon=True)
                )
                self._helpers[-1].start()
        job()
        for claim in claims:
            claim.acquire()

    def dismiss(self) -> None:
        """Let the helpers finish the job in hand, and end them."""
        if not self._helpers:
            return
        helpers, jobs = self._helpers, self._jobs
        self._helpers, self._jobs = [], queue.SimpleQueue()
        for _ in helpers:
            jobs.put(lambda: False)
        for helper in helpers:
            if helper.ident is not None:
                helper.join()


pool = _Pool()

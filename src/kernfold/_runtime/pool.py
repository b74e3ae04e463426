"""Helper threads that are reused by the passes of one public call, and end with that call.

Starting a thread takes as long as a pass over a small matrix, so a pass does not start its own.

`concurrent.futures.ThreadPoolExecutor` cannot serve here. Ctrl-C inside its `submit`, `cancel` or
`result` can leave one of its locks held, and its threads then hang, or every executor of the
process does. It also refuses all work once the main thread has ended. Here the calling thread
hands out a job without taking any lock that a helper has to wait for.
"""

import queue
import threading
from collections.abc import Callable

Job = Callable[[], None]


class _Offer:
    """A job that a helper may take up, until the calling thread withdraws it."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._claim = threading.Lock()

    def take_up(self) -> None:
        """Run the job on this helper, unless it has been withdrawn."""
        if self._claim.acquire(blocking=False):
            try:
                self._job()
            finally:
                self._claim.release()

    def withdraw(self) -> None:
        """Wait for a helper that has begun the job, and keep any other from beginning it."""
        self._claim.acquire()


def _serve(offers: "queue.SimpleQueue[_Offer | None]") -> None:
    """Take up offers until None comes."""
    while True:
        offer = offers.get()
        if offer is None:
            return
        offer.take_up()
        del offer  # An idle helper must not keep the arrays of its last job alive.


class _Pool(threading.local):
    """The helpers of one calling thread. Each thread that uses the pool sees its own."""

    def __init__(self) -> None:
        self._offers: queue.SimpleQueue[_Offer | None] = queue.SimpleQueue()
        self._helpers: list[threading.Thread] = []

    def share(self, job: Job, count: int) -> None:
        """Run `job` on this thread, and at the same time on up to `count` - 1 helpers.

        A helper that has not begun by the time this thread is done is not waited for, and does not
        run the job. So one run of the job must be able to do all the work.
        """
        offers = [_Offer(job) for _ in range(count - 1)]
        for number, offer in enumerate(offers):
            self._offers.put(offer)
            if number == len(self._helpers):
                self._add_helper()
        job()
        for offer in offers:
            offer.withdraw()

    def _add_helper(self) -> None:
        helper = threading.Thread(target=_serve, args=[self._offers], daemon=True)
        # It is listed first, so that it is dismissed even if Ctrl-C interrupts its start.
        self._helpers.append(helper)
        helper.start()

    def dismiss(self) -> None:
        """Let the helpers finish the job in hand, and end them."""
        if not self._helpers:
            return
        for _ in self._helpers:
            self._offers.put(None)
        # The pool is emptied before the wait, so that a second Ctrl-C can end that wait for good.
        helpers = self._helpers
        self._helpers = []
        self._offers = queue.SimpleQueue()
        for helper in helpers:
            if helper.is_alive():
                helper.join()


pool = _Pool()

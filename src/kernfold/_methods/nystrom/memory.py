"""How many landmarks a memory limit has room for."""

import math

from ..._messages import Argument, Message
from ...errors import ConvergenceWarning, MemoryLimitError, _warn

POOL_ROWS = 7
"""The rows for each pivot that the pool of a Cholesky factorisation is sure to have room for."""


def pool_bytes(rank: float, width: float) -> float:
    """Return the peak memory of a factorisation, if a row stores `width` numbers.

    That is three float64 copies of the pool's features, and four of its rows.
    """
    return 24 * POOL_ROWS * rank * (rank + width * 4 / 3)


def most_landmarks(memory_limit: int, width: float) -> int:
    """Return the rank at which `pool_bytes`, a quadratic, reaches the limit."""
    half_slope = width * 2 / 3
    return max(int(math.sqrt(memory_limit / pool_bytes(1, 0) + half_slope**2) - half_slope), 1)


def check_rank(rank: int, n: int, memory_limit: int, width: float) -> None:
    """Refuse a rank that was asked for, if even its r × r matrices have no room."""
    if 16 * min(rank, n) ** 2 > memory_limit:
        raise MemoryLimitError(
            Message(
                "{memory_limit} is {limit:,} bytes, which has room for {room:,} landmarks, and is "
                "far too little for {asked}.",
                "Lower the one or raise the other.",
                limit=memory_limit,
                room=most_landmarks(memory_limit, width),
                asked=Argument.of("rank", rank),
            )
        )


def warn_of_lower_rank(reached: int, asked: int, residual: float) -> None:
    """Warn that the memory limit held the landmarks below the rank that was asked for."""
    message = Message(
        "{memory_limit} has room for {reached:,} landmarks, and not for {asked}. They reached a "
        "residual of {residual:.2e}.",
        "Raise {memory_limit} for more.",
        reached=reached,
        asked=Argument.of("rank", asked),
        residual=residual,
    )
    _warn(message, ConvergenceWarning)

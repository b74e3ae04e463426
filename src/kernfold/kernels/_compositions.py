"""Coordinates for rows of counts, between which a Euclidean distance ignores each row's total."""

from .._arrays import Block, dense, namespace, shares
from .._messages import Argument, Message, Wording
from .._runtime import deferred
from ..errors import InvalidInputError
from ._reductions import not_negative


def roots_of_shares(block: Block) -> Block:
    """Return Hellinger's coordinates. Those of an empty row are 0, and sparse rows stay sparse."""
    return shares(not_negative(block, "Hellinger's distance")) ** 0.5


def _refuse_zero(least: float) -> None:
    if least == 0:
        message = Message(
            "Aitchison's distance takes the logarithm of each cell, but {table} has a 0.",
            "Add a count to every cell with {one}, or use Hellinger's distance.",
            table=Wording("X", "the table"),
            one=Argument.of("pseudocount", 1),
        )
        raise InvalidInputError(message)


def centred_log_ratios(block: Block, width: int, pseudocount: float | None) -> Block:
    """Return Aitchison's coordinates: the logarithms of a row's cells, less their mean."""
    block = not_negative(dense(block), "Aitchison's distance")
    if pseudocount:
        block = block + pseudocount
    else:
        deferred.check(block.min(), _refuse_zero)
    logs = namespace(block).log(block)
    return logs - logs.sum(1)[:, None] / width

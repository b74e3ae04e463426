"""Whether labels are classes, and whether those have enough rows to fit."""

import numpy as np

from ..._arrays import Array
from ..._messages import Argument, Message
from ...errors import InvalidInputError
from .labels import Tally, name_of

MANY = 20
"""More different numbers than this may well be measurements."""

_SHARES_SLACK = 1e-3
"""How far from 1 the sum of shares may lie, as when they were rounded."""


def as_counts(tally: Tally) -> Tally:
    """Return the tally with weights that are shares scaled to average 1 where they are not 0."""
    total = tally.counts.sum()
    if tally.weights is None or abs(total - 1) > _SHARES_SLACK:
        return tally
    factor = tally.sizes.sum() / total
    return tally._replace(weights=tally.weights * factor, counts=tally.counts * factor)


def _looks_continuous(tally: Tally, strict: bool) -> bool:
    names = tally.names
    numeric_kinds = "fiu" if strict else "f"
    if names.dtype.kind not in numeric_kinds or not len(names):
        return False
    sizes = np.maximum(tally.sizes, tally.counts)
    are_many = len(names) > MANY
    has_fractions = (names % 1).any()
    if has_fractions:
        are_uneven = sizes.min() <= 1 or (strict and sizes.min() < sizes.max() / 2)
        return bool(np.median(sizes) <= 1 or (are_many and are_uneven))
    have_gaps = float(names[-1]) - float(names[0]) >= len(names)
    are_rare = np.mean(sizes == 1) > 1 / 4
    return bool(strict and are_many and have_gaps and are_rare)


def refuse_continuous(tally: Tally, strict: bool = False) -> None:
    """Refuse labels that are measurements.

    Labels with fractions are measurements if most of them occur once, or if there are `MANY` and
    any occurs once. `strict` is for a caller that takes classes of one row, so that nothing else
    would stop them. It also refuses many fractions in classes of uneven size, and many whole
    numbers that have gaps between them and often occur once.
    """
    names = tally.names
    if _looks_continuous(tally, strict):
        raise InvalidInputError(
            f"Unknown label type: y is continuous, with {len(names)} different values such as "
            f"{names[(names % 1).argmax()]}. Cut y into groups, or if these are classes, give "
            "them as text."
        )


def large_enough(counts: Array, sizes: Array, least: int | None) -> Array:
    """Tell which classes have `least` rows, or a total weight of more than `least` − 1.

    `least` is `min_class_size`, or None for an estimator that always needs 2.
    """
    least = least or 2
    return (sizes >= least) | (counts > least - 1 + 1e-9)


def check(names: Array, counts: Array, sizes: Array, least: int | None) -> None:
    """Refuse classes that are too few or too small to fit. See `Tally` and `large_enough`."""
    total = counts.sum()
    if not total:
        raise InvalidInputError("Every sample weight is zero. Give some rows a positive weight.")
    if len(names) < 2:
        raise InvalidInputError(
            f"y has only 1 class, {name_of(names[0])}, with {counts[0]:g} sample(s). "
            "Discriminant analysis needs rows of at least 2 classes."
        )
    if total <= len(names):
        remedy = "Give more rows than classes."
        if total < sizes.sum():
            remedy += (
                " A weight is a count of rows: rescale sample_weight, for instance to average 1."
            )
        raise InvalidInputError(
            f"There are {total:g} rows for {len(names)} classes, which leaves nothing to estimate "
            f"a covariance from. {remedy}"
        )
    enough = large_enough(counts, sizes, least)
    if not enough.all():
        small = enough.argmin()
        remedy = "Add rows to it, merge it with another, or drop it. For a bag or a fold that "
        if least is None:
            remedy += "happens to hold few, use LDA({one})."
        else:
            remedy += "happens to hold few, set {one}."
        raise InvalidInputError(
            Message(
                "Class {name} has only {size:g} sample(s), and needs {least}.",
                remedy,
                name=name_of(names[small]),
                size=sizes[small],
                least=least or 2,
                one=Argument.of("min_class_size", 1),
            )
        )

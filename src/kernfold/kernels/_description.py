"""What a caller needs to know of a kernel to prepare data for it, and to report on it."""

from typing import NamedTuple


class Description(NamedTuple):
    """A kernel's formula in words, and the data that it is for. No method depends on it."""

    formula: str = ""
    """Its name and formula, for a paper. The fields `degree`, `coef0` and `nu` are filled in."""
    spread: str = ""
    """The measure of the rows that its default gamma is one over, if it has a gamma."""
    for_bits: bool = False
    """It is meant for features that are present or absent."""
    for_counts: bool = False
    """All its columns should be of one kind: counts, their shares, or the bits of presence."""
    ignores_empty_columns: bool = False
    """Its values depend neither on the order of the columns, nor on any that are all 0."""
    only_bits: bool = False
    """It tells only 0 from the rest, so a cell that is neither 0 nor 1 suggests a mistake."""
    non_negative: bool = False
    """It takes no negative cell."""
    can_be_standardised: bool = True
    """False if centring the features would make it undefined or meaningless."""
    undefined_for_zero_rows: bool = False
    undefined_for_constant_rows: bool = False

    @property
    def for_measurements(self) -> bool:
        """Whether its features are usually measurements, which should be put on one scale."""
        return self.can_be_standardised and not self.for_bits

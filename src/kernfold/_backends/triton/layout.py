"""The sizes and records that the packed rows and the programs agree on."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ...kernels._formula import Expression, Formula

PADDING = 128
"""Packed rows come in multiples of this, which every tile divides. So no load needs a mask."""

LEAST_DEPTH = 16
"""The tensor cores take no fewer features, or vectors, than this."""

DEPTH = 32
"""A dot product takes the features of wider rows so many at a time."""

HALF_RANGE = 2.0**14
"""Before numbers up to 1 are split into float16, they are multiplied by this. The small ones then
keep their digits down to 2⁻³⁹, and the largest is a quarter of what would overflow."""

VALUES_PER_LAUNCH = 2**35
"""One launch computes about so many values at most, so that a display's watchdog lets it end."""


class Part(NamedTuple):
    """An elementary kernel, as far as it decides the instructions."""

    formula: Formula
    method: Literal["dot", "termwise"]
    """Whether the sum over the features is a matrix product, or a loop over their terms."""
    width: int
    """The features, with any zeros that fill up a dot product."""
    n_constants: int

    @property
    def additions(self) -> int:
        """How many numbers are added one after another, in the sum over the features."""
        return self.width if self.method == "termwise" else self.width // DEPTH


class Variant(NamedTuple):
    """All that decides the instructions for a kernel's values. Compiled programs are kept by it."""

    dtype: Any
    parts: tuple[Part, ...]
    combination: Expression | None = None
    """That of a composite kernel. Its constants come after those of the parts."""

    @property
    def is_single(self) -> bool:
        """Whether the values are computed in float32."""
        return self.dtype == np.float32

    def planes(self, part: Part) -> int:
        """Return the numbers that a packed row has for a part: its row term, and its features.

        In float32, a dot product takes each feature as the sum of two numbers.
        """
        is_split = self.is_single and part.method == "dot"
        return 1 + part.width * (2 if is_split else 1)

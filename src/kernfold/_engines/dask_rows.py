"""What a pickled lazy `eigenvectors_` of format 1 calls by this module's name."""

import functools
from typing import Any

from .._backends.llvm.packing import ARRAYS
from .dask import rows


def _in_chunk(rescaling: Any, method: str, leading: Any, *rest: Any) -> Any:
    (work,) = leading
    # Its scoring function was given a flag where it now takes a backend.
    arguments = (ARRAYS if isinstance(given, bool) else given for given in work.args)
    return rows._in_chunk(rescaling, method, (functools.partial(work.func, *arguments),), *rest)

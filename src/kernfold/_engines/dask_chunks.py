"""What a pickled lazy `eigenvectors_` of format 1 calls by this module's name."""

from .dask.chunks import _picked, _run

__all__ = ["_picked", "_run"]

"""The engine for Dask arrays."""

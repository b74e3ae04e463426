"""Keeping the rows of Dask collections in one order, after a shuffle or a merge.

A shuffle on disk, Dask's default without a cluster, orders its rows anew in every computation. The
other kinds keep the order of their input partitions. But Dask joins Parquet files into partitions
by how many columns are read, so each choice of columns from them has an order of its own too.

Dask has no public way to tell. Its steps are known here by their names, which the tests check.
"""

import math
from collections.abc import Iterable
from typing import Any

import dask
from dask.base import collections_to_expr

from ..._arrays import is_dask
from ...errors import InvalidInputError

_ON_DISK = ("diskshuffle", "zpartd")
_REORDERING = (
    *_ON_DISK,
    "simpleshuffle",
    "taskshuffle",
    "p2pshuffle",
    "hashjoinp2p",
    "broadcastjoin",
)
_BY_SMALL_FRAME = "ordered-"
"""Marks an inner merge of a single partition with many, each of which takes its order of keys."""

_WAY_OUT = (
    "Call persist() on the whole frame, or write it to Parquet and read it back, and take the "
    "features, the labels and any other columns from the result."
)


def _is_frame(collection: Any) -> bool:
    return hasattr(collection, "to_dask_array")


def _plan_steps(plan: Any) -> set[str]:
    """Return the names of the steps of a frame's expression."""
    names = set()
    for step in plan.lower_completely().walk():
        is_inner = type(step).__name__ == "BlockwiseMerge" and step.how == "inner"
        reorders = is_inner and step.left.npartitions < step.right.npartitions
        names.add(_BY_SMALL_FRAME + step._name if reorders else step._name)
    return names


def _steps(collection: Any) -> set[str]:
    if _is_frame(collection):
        return _plan_steps(collection.expr)
    # A frame that became an array is one materialized layer. Reading the others would be slow.
    layers = getattr(collection.__dask_graph__(), "layers", {}).values()
    keys = (key for layer in layers if layer.is_materialized() for key in layer)
    return {str(key[0] if isinstance(key, tuple) else key) for key in keys}


def _named(steps: Iterable[str], *prefixes: str) -> set[str]:
    return {step for step in steps if step.startswith(prefixes)}


def _loose(steps: set[str]) -> set[str]:
    """Return those of a collection's steps whose order of rows another computation may not have."""
    varies = _named(steps, *_ON_DISK, "read_parquet")
    return _named(steps, *_REORDERING, _BY_SMALL_FRAME) if varies else set()


def _has_ties(sort: Any) -> bool:
    """Tell whether two rows of a sorted frame have the same key. This takes a pass."""
    from dask.dataframe.dask_expr import new_collection

    frame = new_collection(sort)
    keys = frame[sort.by] if type(sort).__name__ == "SortValues" else frame.index
    return keys.map_partitions(lambda part: part.duplicated().any()).compute().any()


def _is_loose(collection: Any) -> bool:
    """Tell whether the order of the rows can vary. A sort fixes it, if a pass finds no ties."""
    if not is_dask(collection):
        return False
    loose = _loose(_steps(collection))
    if not loose or not _is_frame(collection):
        return bool(loose)
    for step in collection.expr.walk():
        is_sort = type(step).__name__ in ("SortValues", "SetIndex")
        if is_sort and loose <= _plan_steps(step) and not _has_ties(step):
            return False
    return True


def refuse_loose(collection: Any, name: str) -> None:
    """Refuse a collection whose rows no other computation is sure to meet in the same order."""
    if _is_loose(collection):
        raise InvalidInputError(
            f"{name} comes from a Dask shuffle, merge or sort, which can order the rows anew each "
            f"time that it is computed. So they would not line up with any others. {_WAY_OUT}"
        )


def _come_out_alike(collections: list[Any]) -> bool:
    """Tell whether one computation of all the collections orders their rows in the same way."""
    if all(map(_is_frame, collections)):
        plans = collections_to_expr(collections).optimize(fuse=False).operands
        steps = [_plan_steps(plan) for plan in plans]
    elif any(map(_is_frame, collections)):
        return False
    else:
        steps = [_steps(array) for array in collections]
        # Arrays made one by one share no step, but equal chunks show that they were split alike.
        are_counted = not any(math.isnan(array.shape[0]) for array in collections)
        are_cut_alike = all(array.chunks[0] == collections[0].chunks[0] for array in collections)
        on_disk = any(_named(own, *_ON_DISK) for own in steps)
        if are_counted and are_cut_alike and not on_disk:
            return True
    return all(_loose(own) == _loose(steps[0]) for own in steps)


def in_step(values: list[Any]) -> list[Any]:
    """Return a table and its columns, computed together and kept if their order can vary.

    Where that cannot line them up they are returned as they are, for `refuse_loose` to meet.
    """
    if not all(map(is_dask, values)) or not any(map(_is_loose, values)):
        return values
    return list(dask.persist(*values)) if _come_out_alike(values) else values

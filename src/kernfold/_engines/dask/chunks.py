"""Task graphs over the row chunks of a Dask array: one task a chunk, and a tree to merge them.

Whatever a task needs lies in the graph and is never scattered, so the scheduler can redo the work
of a worker that is lost.
"""

import functools
import io
import itertools
import math
import pickle
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from scipy import sparse

from ..._arrays import Array, is_dask, reachable, spans, to_host
from ...errors import EmptyInputError, InvalidInputError

_FAN_IN = 8

_MARKED_ROWS = 32
"""The rows, evenly spaced, by which a chunk is known again. A new order moves some of them."""


def new_name(stem: str) -> str:
    """Return a name for tasks that no other graph has, without hashing any data."""
    return f"kernfold_{stem}-{uuid.uuid4().hex}"


def array_of(
    name: str, tasks: Sequence[Task], sources: Sequence[Any], chunks: Any, meta: Any
) -> Any:
    """Return the Dask array whose chunks are those of `tasks` that have the given name."""
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, sources)
    return da.Array(graph, name, chunks, meta=meta)


def result_of(final: Callable[..., Any], keys: Any, tasks: list[Task], sources: list[Any]) -> Any:
    """Run `tasks`, and return ``final(*results)`` for those with these `keys`."""
    name = new_name("result")
    tasks = [*tasks, Task((name, 0), final, *map(TaskRef, keys))]
    # As the chunk of an array, so that Dask fuses the steps that make the sources.
    return array_of(name, tasks, sources, ((1,),), np.empty(0, object)).to_delayed()[0].compute()


def chunk_of(array: Any, number: int) -> TaskRef:
    """Return a task's argument for one row chunk of an array whose other axes are whole."""
    return TaskRef((array.name, number, *[0] * (array.ndim - 1)))


def cut_into(array: Any, lengths: Any) -> Any:
    """Return `array` with row chunks of these lengths (None leaves them), and whole rows."""
    chunks = {axis: -1 if axis else lengths for axis in range(array.ndim)}
    return array.rechunk(chunks, method="tasks")


class _Job:
    """A function as it is now, whatever becomes of its arrays before a lazy result is computed.

    Attributes
    ----------
    needs : list of Dask arrays
        Those that the function held. Its tasks are given them whole, on the workers.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        needs: dict[str, Any] = {}

        class Pickler(cloudpickle.Pickler):
            def persistent_id(self, value: Any) -> str | None:
                if not isinstance(value, da.Array):
                    return None
                return needs.setdefault(value.name, value).name

        file = io.BytesIO()
        Pickler(file).dump(function)
        self.needs = [cut_into(reachable(array), -1) for array in needs.values()]
        self.run = functools.partial(_run, file.getvalue(), list(needs), np.geterr())


def _run(pickled: bytes, needs: list[str], float_errors: Any, *arguments: Any) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return arguments[needs.index(name)]

    with np.errstate(**float_errors):
        return Unpickler(io.BytesIO(pickled)).load()(*arguments[len(needs) :])


def _merged(merge: Callable[[Any, Any], Any], float_errors: Any, *parts: Any) -> Any:
    with np.errstate(**float_errors):
        return functools.reduce(merge, parts)


def _picked(chunk: Any, places: Array) -> Any:
    return chunk[places]


def _mark(chunk: Any) -> tuple[int, Array]:
    """Return the length of a chunk, and the sizes of a few of its rows if they are numbers."""
    n = chunk.shape[0]
    if not n or chunk.dtype.kind not in "biuf":
        return n, np.empty(0)
    chunk = sparse.csr_array(chunk) if sparse.issparse(chunk) else np.ma.filled(chunk, 0)
    rows = chunk[np.linspace(0, n - 1, _MARKED_ROWS, dtype=int)].astype(np.float64)
    with np.errstate(over="ignore"):
        return n, abs(rows).reshape(_MARKED_ROWS, -1).sum(axis=1)


def _recognised(number: int, known: tuple[int, Array], chunk: Any) -> Any:
    """Return the chunk, if it has this mark but for the rounding of the steps that made it."""
    n, sizes = _mark(chunk)
    rounding = np.finfo(chunk.dtype).eps ** 0.5 if chunk.dtype.kind == "f" else 0
    if n != known[0] or not np.allclose(sizes, known[1], rounding, 0, equal_nan=True):
        raise InvalidInputError(
            f"Chunk {number} of a Dask collection came out with other rows, or in another order, "
            "when it was computed again. Seed any step that draws or orders rows at random, or "
            "call persist() on the whole table and take the features and labels from the result."
        )
    return chunk


def _listed(*values: Any) -> list[Any]:
    return list(values)


class _Uncounted:
    """The positions of a chunk's rows, as a message gives them while its start is not known."""

    def __init__(self, number: int) -> None:
        self._number = number

    def __getitem__(self, row: int) -> str:
        return f"{row} of chunk {self._number}"


class Chunks:
    """A Dask array as consecutive chunks of whole rows, whose lengths may not be known yet.

    A function of a pass is called as ``function(chunk, positions, *columns)``. `positions` tells
    where the chunk's rows lie in the caller's array. Each of `columns` is None, or has an entry
    for each row and arrives cut to match the chunk.
    """

    def __init__(self, array: Any, positions: Array | None = None) -> None:
        # A new object, since finding the widths writes them into it.
        array = da.Array(array.dask, array.name, array.chunks, meta=array._meta)
        if any(map(math.isnan, array.shape[1:])):
            array.compute_chunk_sizes()
        self.array, self._positions = cut_into(array, None), positions
        self._surveyed = positions is not None  # rows are picked only from surveyed chunks

    @property
    def is_counted(self) -> bool:
        """Whether the lengths of the chunks are known."""
        return not math.isnan(self.array.shape[0])

    def count(self) -> int:
        """Return the number of rows, which takes a pass if it is not known."""
        if not self.is_counted:
            self.survey()
        return int(self.array.shape[0])

    def survey(self) -> None:
        """Count and mark the chunks in one pass. A later pass fails if it meets other rows."""
        if self._surveyed:
            return
        source, name = self.array, new_name("mark")
        chunks = [chunk_of(source, number) for number in range(source.numblocks[0])]
        tasks = [Task((name, number), _mark, chunk) for number, chunk in enumerate(chunks)]
        marks = result_of(_listed, [task.key for task in tasks], tasks, [source])
        name = new_name("same")
        tasks = [
            Task((name, *chunk.key[1:]), functools.partial(_recognised, number, mark), chunk)
            for number, (mark, chunk) in enumerate(zip(marks, chunks, strict=True))
        ]
        lengths = tuple(n for n, _ in marks)
        self.array = array_of(name, tasks, [source], (lengths, *source.chunks[1:]), source._meta)
        self._surveyed = True

    def _spans(self) -> list[slice]:
        self.count()
        ends = itertools.accumulate(map(int, self.array.chunks[0]), initial=0)
        return list(itertools.starmap(slice, itertools.pairwise(ends)))

    def only(self, index: Array) -> "Chunks":
        """Return the rows at these ascending positions. Chunks with none of them are left out."""
        self.survey()
        name, tasks = new_name("pick"), []
        lengths: list[int] = []
        for number, span in enumerate(self._spans()):
            places = index[slice(*index.searchsorted([span.start, span.stop]))] - span.start
            if len(places):
                key = (name, len(lengths), *[0] * (self.array.ndim - 1))
                tasks.append(Task(key, _picked, chunk_of(self.array, number), places))
                lengths.append(len(places))
        chunks = (tuple(lengths), *self.array.chunks[1:])
        array = array_of(name, tasks, [self.array], chunks, self.array._meta)
        return Chunks(array, index if self._positions is None else self._positions[index])

    def _tasks(
        self, name: str, axes: int, function: Callable[..., Any], columns: tuple[Any, ...]
    ) -> tuple[list[Task], list[Any]]:
        """Return a task for each chunk, and the arrays that they read."""
        job, tasks = _Job(function), []
        needs = [chunk_of(array, 0) for array in job.needs]
        counted = self.is_counted or any(column is not None for column in columns)
        cuts = self._spans() if counted else None
        lengths = self.array.chunks[0]
        columns = tuple(cut_into(c, lengths) if is_dask(c) else to_host(c) for c in columns)
        positions = self._positions if self._positions is not None else range(2**63 - 1)
        for number in range(len(lengths)):
            span = cuts[number] if cuts else None
            parts = [
                chunk_of(c, number) if is_dask(c) else None if c is None else c[span]
                for c in columns
            ]
            where = _Uncounted(number) if span is None else positions[span]
            key = (name, number, *[0] * (axes - 1))
            tasks.append(Task(key, job.run, *needs, chunk_of(self.array, number), where, *parts))
        return tasks, [self.array, *job.needs, *filter(is_dask, columns)]

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[Any, Any], Any], *columns: Any
    ) -> Any:
        """Merge the results of the chunks that have rows, in a tree that their number fixes."""
        if not self.count():
            raise EmptyInputError("Every chunk is empty. Check the steps that selected the rows.")
        tasks, sources = self._tasks(new_name("pass"), 1, function, columns)
        tasks = list(itertools.compress(tasks, self.array.chunks[0]))
        keys, merged = [task.key for task in tasks], functools.partial(_merged, merge, np.geterr())
        while len(keys) > _FAN_IN:
            name = new_name("merge")
            level = [
                Task((name, number), merged, *map(TaskRef, keys[span]))
                for number, span in enumerate(spans(len(keys), _FAN_IN))
            ]
            tasks, keys = tasks + level, [task.key for task in level]
        return result_of(merged, keys, tasks, sources)

    def map(self, function: Callable[..., Any], *columns: Any, meta: Any) -> Any:
        """Return the lazy array of the results of all chunks. `meta` is a result with no rows."""
        name = new_name("map")
        tasks, sources = self._tasks(name, meta.ndim, function, columns)
        chunks = (self.array.chunks[0], *((size,) for size in meta.shape[1:]))
        return array_of(name, tasks, sources, chunks, meta)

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
"""The results that one task merges. It holds them all in memory at once."""

_MARKED_ROWS = 32
"""The evenly spaced rows that make a chunk's fingerprint. A new order moves some of them."""

_ALL_POSITIONS = range(2**63 - 1)
"""The positions of the rows of an array from which none were left out, however long it is."""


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
    # The result poses as the only chunk of an array, so that Dask fuses the sources' steps.
    array = array_of(name, tasks, sources, ((1,),), np.empty(0, object))
    return array.to_delayed()[0].compute()


def _key(name: str, number: int, ndim: int) -> tuple[Any, ...]:
    """Return Dask's key for one row chunk of an array whose other axes are whole."""
    other_axes = [0] * (ndim - 1)
    return (name, number, *other_axes)


def chunk_of(array: Any, number: int) -> TaskRef:
    """Return a task's argument for one row chunk of an array whose other axes are whole."""
    return TaskRef(_key(array.name, number, array.ndim))


def cut_into(array: Any, lengths: Any) -> Any:
    """Return `array` with row chunks of these lengths (None leaves them), and whole rows."""
    chunks = dict.fromkeys(range(array.ndim), -1)  # Dask's way to say "one chunk"
    chunks[0] = lengths
    return array.rechunk(chunks, method="tasks")


class _Job:
    """A function, pickled at once so that later changes to its arrays cannot alter a lazy result.

    Attributes
    ----------
    needs : list of Dask arrays
        Those that the function held. They are not pickled: its tasks are given them whole.
    run : callable
        Takes the `needs`, computed, and then the function's own arguments.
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
        self.run = functools.partial(_run_job, file.getvalue(), list(needs), np.geterr())


def _run_job(pickled: bytes, needs: list[str], float_errors: Any, *arguments: Any) -> Any:
    """Call the function of a `_Job`. Stored pickles name this function and `_picked`."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return arguments[needs.index(name)]

    with np.errstate(**float_errors):
        function = Unpickler(io.BytesIO(pickled)).load()
        return function(*arguments[len(needs) :])


def _merged(merge: Callable[[Any, Any], Any], float_errors: Any, *parts: Any) -> Any:
    with np.errstate(**float_errors):
        return functools.reduce(merge, parts)


def _picked(chunk: Any, places: Array) -> Any:
    return chunk[places]


def _mark(chunk: Any) -> tuple[int, Array]:
    """Return a chunk's fingerprint: its length and, if it holds numbers, a few rows' 1-norms."""
    n = chunk.shape[0]
    if not n or chunk.dtype.kind not in "biuf":
        return n, np.empty(0)
    chunk = sparse.csr_array(chunk) if sparse.issparse(chunk) else np.ma.filled(chunk, 0)
    rows = chunk[np.linspace(0, n - 1, _MARKED_ROWS, dtype=int)].astype(np.float64)
    with np.errstate(over="ignore"):
        return n, abs(rows).reshape(_MARKED_ROWS, -1).sum(axis=1)


def _recognised(number: int, known: tuple[int, Array], chunk: Any) -> Any:
    """Return the chunk if it has the `known` fingerprint, up to the rounding of earlier steps."""
    known_n, known_norms = known
    n, norms = _mark(chunk)
    rounding = np.finfo(chunk.dtype).eps ** 0.5 if chunk.dtype.kind == "f" else 0
    if n != known_n or not np.allclose(norms, known_norms, rtol=rounding, atol=0, equal_nan=True):
        raise InvalidInputError(
            f"Chunk {number} of a Dask collection came out with other rows, or in another order, "
            "when it was computed again. Seed any step that draws or orders rows at random, or "
            "call persist() on the whole table and take the features and labels from the result."
        )
    return chunk


def _listed(*values: Any) -> list[Any]:
    return list(values)


def _part_of(column: Any, number: int, span: slice | None) -> Any:
    """Return a task's argument for the entries of a column that belong to one chunk."""
    if column is None:
        return None
    if is_dask(column):
        return chunk_of(column, number)
    return column[span]


class _Uncounted:
    """Names a chunk's rows in error messages, while the position of the chunk is not known."""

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
        # `compute_chunk_sizes` writes into its array, which must not be the caller's.
        array = da.Array(array.dask, array.name, array.chunks, meta=array._meta)
        if any(map(math.isnan, array.shape[1:])):
            array.compute_chunk_sizes()
        self.array = cut_into(array, None)
        self._positions = positions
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
        """Count and fingerprint the chunks in one pass. A later pass fails if their rows differ."""
        if self._surveyed:
            return
        source = self.array
        chunks = [chunk_of(source, number) for number in range(source.numblocks[0])]
        name = new_name("mark")
        tasks = [Task((name, number), _mark, chunk) for number, chunk in enumerate(chunks)]
        marks = result_of(_listed, [task.key for task in tasks], tasks, [source])

        # From here on, every chunk is read through a task that checks its fingerprint.
        name = new_name("same")
        tasks = []
        for number, chunk in enumerate(chunks):
            check = functools.partial(_recognised, number, marks[number])
            tasks.append(Task(_key(name, number, source.ndim), check, chunk))
        lengths = tuple(n for n, _ in marks)
        self.array = array_of(name, tasks, [source], (lengths, *source.chunks[1:]), source._meta)
        self._surveyed = True

    def _spans(self) -> list[slice]:
        """Return the rows of each chunk, which takes a pass if their lengths are not known."""
        self.count()
        ends = itertools.accumulate(map(int, self.array.chunks[0]), initial=0)
        return [slice(start, stop) for start, stop in itertools.pairwise(ends)]

    def only(self, index: Array) -> "Chunks":
        """Return the rows at these ascending positions. Chunks with none of them are left out."""
        self.survey()
        name = new_name("pick")
        tasks = []
        lengths: list[int] = []
        for number, span in enumerate(self._spans()):
            first, last = index.searchsorted([span.start, span.stop])
            places = index[first:last] - span.start
            if len(places):
                key = _key(name, len(lengths), self.array.ndim)
                tasks.append(Task(key, _picked, chunk_of(self.array, number), places))
                lengths.append(len(places))
        chunks = (tuple(lengths), *self.array.chunks[1:])
        array = array_of(name, tasks, [self.array], chunks, self.array._meta)
        positions = index if self._positions is None else self._positions[index]
        return Chunks(array, positions)

    def _tasks(
        self, name: str, ndim: int, function: Callable[..., Any], columns: tuple[Any, ...]
    ) -> tuple[list[Task], list[Any]]:
        """Return a task for each chunk, keyed as for `ndim` axes, and the arrays that they read."""
        job = _Job(function)
        needs = [chunk_of(array, 0) for array in job.needs]
        # Counting the rows takes a pass, which is made only if a column has to be cut to match.
        has_columns = any(column is not None for column in columns)
        cuts = self._spans() if self.is_counted or has_columns else None
        lengths = self.array.chunks[0]
        columns = tuple(cut_into(c, lengths) if is_dask(c) else to_host(c) for c in columns)
        positions = _ALL_POSITIONS if self._positions is None else self._positions
        tasks = []
        for number in range(len(lengths)):
            span = cuts[number] if cuts else None
            parts = [_part_of(column, number, span) for column in columns]
            where = _Uncounted(number) if span is None else positions[span]
            key = _key(name, number, ndim)
            tasks.append(Task(key, job.run, *needs, chunk_of(self.array, number), where, *parts))
        return tasks, [self.array, *job.needs, *filter(is_dask, columns)]

    def reduce(
        self, function: Callable[..., Any], merge: Callable[[Any, Any], Any], *columns: Any
    ) -> Any:
        """Merge the results of the chunks that have rows, in a tree fixed by their number."""
        if not self.count():
            raise EmptyInputError("Every chunk is empty. Check the steps that selected the rows.")
        tasks, sources = self._tasks(new_name("pass"), 1, function, columns)
        lengths = self.array.chunks[0]
        tasks = [task for task, length in zip(tasks, lengths, strict=True) if length]
        keys = [task.key for task in tasks]
        merged = functools.partial(_merged, merge, np.geterr())
        while len(keys) > _FAN_IN:
            name = new_name("merge")
            level = [
                Task((name, number), merged, *map(TaskRef, keys[span]))
                for number, span in enumerate(spans(len(keys), _FAN_IN))
            ]
            tasks += level
            keys = [task.key for task in level]
        return result_of(merged, keys, tasks, sources)

    def map(self, function: Callable[..., Any], *columns: Any, meta: Any) -> Any:
        """Return the lazy array of the results of all chunks. `meta` is a result with no rows."""
        name = new_name("map")
        tasks, sources = self._tasks(name, meta.ndim, function, columns)
        whole_axes = [(size,) for size in meta.shape[1:]]
        chunks = (self.array.chunks[0], *whole_axes)
        return array_of(name, tasks, sources, chunks, meta)

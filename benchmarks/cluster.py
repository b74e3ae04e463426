"""Time fits on a Dask cluster of one worker and of two, each worker with one thread.

The rows are in the workers' memory before the clock starts, and the workers have loaded their
compiled code. The client uses one thread, so that the second core comes only with the second
worker. Run it on an idle machine with at least two cores.
"""

import argparse
import time
import warnings

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import kernfold

TARGET = 1.6
CHUNKS = 16


def _classes(seed, n):
    rows = np.random.default_rng(seed).random((n, 1000), np.float32)
    rows[:, 0] += np.arange(n) % 3
    return rows


def _swiss_roll(seed, n):
    along, across = np.random.default_rng(seed).random((2, n))
    turn = 1.5 * np.pi * (1 + 2 * along)
    return np.column_stack([turn * np.cos(turn), 21 * across, turn * np.sin(turn)])


def _cloud(seed, n):
    return np.random.default_rng(seed).standard_normal((n, 100)) * 0.98 ** np.arange(100)


CASES = {
    "LDA": (_classes, 128_000, kernfold.LDA(n_jobs=1)),
    "low rank": (_swiss_roll, 800_000, kernfold.KernelPCA(2, gamma=0.003, n_jobs=1)),
    "iterative": (_cloud, 17_920, kernfold.KernelPCA(10, gamma=0.03, n_jobs=1)),
}


def spread(client, make, n):
    """Make the rows on the workers, with an equal share on each."""
    workers, size, meta = list(client.nthreads()), n // CHUNKS, make(0, 0)
    parts = [
        client.submit(make, seed, size, workers=workers[seed % len(workers)], pure=False)
        for seed in range(CHUNKS)
    ]
    wait(parts)
    return da.concatenate([da.from_delayed(p, (size, meta.shape[1]), meta=meta) for p in parts])


def timed(client, name, scale, repeats):
    """Return the shape of a case's table, the best time of its fits, and their answer."""
    make, n, model = CASES[name]
    X = spread(client, make, int(n * scale))
    y = np.tile(np.arange(X.chunks[0][0]) % 3, CHUNKS).astype(np.int8)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        model.fit(X, y)
        seconds.append(time.perf_counter() - start)
    if name == "LDA":
        return X.shape, min(seconds), model.coef_
    if not model.solve_report_.route.startswith(name):
        raise SystemExit(f"The case {name!r} took the route {model.solve_report_.route!r}.")
    return X.shape, min(seconds), model.eigenvalues_


def warm_up():
    """Load the compiled loops in this process."""
    for make, _, model in list(CASES.values())[1:]:
        kernfold.KernelPCA(**model.get_params()).fit(make(0, 4000))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    parser.add_argument("--repeats", type=int, default=1, help="fits to take the best of")
    options = parser.parse_args()
    warnings.simplefilter("ignore", kernfold.BandwidthWarning)
    warm_up()
    results = []
    with (
        LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            memory_limit=None,
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        for workers in (1, 2):
            cluster.scale(workers)
            client.wait_for_workers(workers)
            client.run(warm_up)
            results.append([timed(client, name, options.scale, options.repeats) for name in CASES])
    print(f"{'case':<10}{'table':>17}{'1 worker':>10}{'2 workers':>11}{'speed-up':>10}  same bits")
    for name, ((n, d), one, first), (_, two, second) in zip(CASES, *results, strict=True):
        print(
            f"{name:<10}{f'{n:,} × {d}':>17}{one:>8.2f} s{two:>9.2f} s{one / two:>10.2f}  "
            f"{'yes' if np.array_equal(first, second) else 'NO'}"
            f"{'' if one / two >= TARGET else f'  (short of {TARGET})'}"
        )


if __name__ == "__main__":
    main()

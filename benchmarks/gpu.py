"""Kernel PCA on a CUDA device, beside the same job in plain PyTorch and in KeOps.

python benchmarks/gpu.py [NAME ...]
python benchmarks/gpu.py --device cpu --most-rows 500   # only to see that it runs

Every answer is judged by rows of the exact kernel matrix, in float64. A peer takes the least rank,
among powers of 2, that meets `tol`, and only its run at that rank is timed. KeOps is left out
unless `pykeops` is installed.
"""

import argparse
import importlib.util
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import torch

from kernfold import KernelPCA

BLOCK = 2**16
"""The rows of which plain PyTorch holds the kernel's values at once."""

PEER_RANKS = [256, 512, 1024, 2048, 4096, 8192]

MOST_PEER_ROWS = 10**7
"""On more, a peer's search for its rank would take many minutes."""

MOST_STEPS = 60
"""A peer's iteration ends after so many products, whatever it has reached."""


def mixture(n, random):
    """Return rows of 12 columns from 40 stretched clusters with heavy tails, standardised."""
    options = {"generator": random, "device": random.device}
    centres = torch.randn(40, 12, **options)
    spreads = 0.1 + 0.5 * torch.rand(40, 12, **options) ** 2
    X = centres.new_empty((n, 12))
    for part in X.split(2**22):
        clusters = torch.randint(40, (len(part),), **options)
        tails = torch.randn(len(part), 1, **options).mul_(0.3).exp_()
        part.normal_(generator=random).mul_(tails * spreads[clusters]).add_(centres[clusters])
    return X.div_(X[:100_000].std(0))


def embeddings(n, random):
    """Return unit vectors of 768 columns in 1,000 clusters, whose spectrum falls as a power."""
    options = {"generator": random, "device": random.device}
    X = torch.randn(1000, 768, **options)[torch.randint(1000, (n,), **options)]
    X += torch.randn(n, 768, **options)
    X /= torch.arange(1, 769, device=X.device) ** 0.7
    return X.div_(X.norm(dim=1, keepdim=True))


class Workload(NamedTuple):
    table: Callable
    n: int
    components: int
    gamma: float
    tol: float
    rank: str | None = "auto"


WORKLOADS = {
    "10m": Workload(mixture, 10**7, 10, 1 / 12, 1e-4),
    "100m": Workload(mixture, 10**8, 10, 1 / 12, 1e-4),
    "1b": Workload(mixture, 10**9, 4, 1 / 12, 1e-4),
    "embeddings": Workload(embeddings, 1_280_000, 10, 0.5, 1e-3),
    "exact-1m": Workload(mixture, 10**6, 10, 1 / 12, 1e-5, rank=None),
}


def rbf(A, B, gamma):
    return torch.cdist(A, B).square_().mul_(-gamma).exp_()


def by_pytorch(A, B, gamma, W):
    """Return K(A, B) W in float64, from tiles that pass through the device's memory."""
    out = W.new_zeros((len(A), W.shape[1]))
    width = max(BLOCK * 4096 // min(len(A), BLOCK), 1)
    for rows, sums in zip(A.split(BLOCK), out.split(BLOCK), strict=True):
        for columns, weights in zip(B.split(width), W.split(width), strict=True):
            sums += rbf(rows.double(), columns.double(), gamma) @ weights
    return out


def by_keops(A, B, gamma, W):
    """Return K(A, B) W from KeOps's fused reduction, in float32 with compensated sums."""
    from pykeops.torch import LazyTensor

    squares = LazyTensor(A.float()[:, None]).sqdist(LazyTensor(B.float()[None]))
    terms = (-gamma * squares).exp() * LazyTensor(W.float().contiguous()[None])
    return terms.sum(1, sum_scheme="kahan_scheme").double()


def leading_pairs(multiply, size, work, like):
    """Return the leading eigenpairs of an operator, by block Lanczos with a full basis."""
    random = torch.Generator(like.device).manual_seed(0)
    block = torch.randn(size, work.components + 6, generator=random, device=like.device).double()
    basis = images = block[:, :0]
    for _ in range(min(MOST_STEPS, size // block.shape[1])):
        for _ in range(2):
            block = torch.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis = torch.hstack([basis, block])
        images = torch.hstack([images, block := multiply(block)])
        values, mix = torch.linalg.eigh(basis.T @ images)
        values, mix = values.flip(0)[: work.components], mix.flip(1)[:, : work.components]
        if (images @ mix - basis @ mix * values).norm(dim=0).max() <= work.tol / 4 * values[0]:
            break
    return values, basis @ mix


def peer_fit(product, X, work, rank):
    """Return the scores and the eigenvalues: exact if `rank` is None, or from even landmarks."""

    def centred(columns):
        return columns - columns.mean(0)

    if rank is None:
        values, vectors = leading_pairs(
            lambda V: centred(product(X, X, work.gamma, centred(V))), len(X), work, X
        )
        return vectors * values.sqrt(), values

    random = torch.Generator(X.device).manual_seed(0)
    landmarks = X[torch.randperm(len(X), generator=random, device=X.device)[:rank]]
    identity = torch.eye(len(landmarks), dtype=torch.float64, device=X.device)
    core = rbf(landmarks.double(), landmarks.double(), work.gamma) + 1e-7 * identity
    mix = torch.linalg.solve_triangular(torch.linalg.cholesky(core), identity, upper=False).T

    def scores(V):
        return centred(product(X, landmarks, work.gamma, mix @ V))

    values, vectors = leading_pairs(
        lambda V: mix.T @ product(landmarks, X, work.gamma, scores(V)), mix.shape[1], work, X
    )
    return scores(vectors), values


def our_fit(X, work):
    model = KernelPCA(work.components, gamma=work.gamma, tol=work.tol, rank=work.rank)
    return model.fit_transform(X), torch.as_tensor(model.eigenvalues_, device=X.device)


def residual(X, gamma, scores, values):
    """Estimate the largest ‖HKHv − λv‖ / λ_max from 1,000 evenly drawn rows of K."""
    random = torch.Generator(X.device).manual_seed(1)
    drawn = torch.randint(len(X), (1000,), generator=random, device=X.device)
    parts = list(zip(X.split(BLOCK), scores.split(BLOCK), strict=True))
    mean = sum(z.double().sum(0) for _, z in parts) / len(X)
    images = sum(rbf(X[drawn].double(), x.double(), gamma) @ (z - mean) for x, z in parts)
    # For an exact pair, these entries are all the same constant.
    entries = (images - scores[drawn] * values) / values.sqrt()
    return float(entries.std(0).max() * math.sqrt(len(X) / values[0] ** 2))


def measured(fit, X, work):
    """Return the seconds of a warm run, its residual, and its gigabytes beyond rows and scores."""
    fit()
    if X.is_cuda:
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
    started = time.perf_counter()
    scores, values = fit()
    float(scores[-1, 0])  # This waits for the device.
    seconds = time.perf_counter() - started
    extra = torch.cuda.max_memory_allocated() - X.nbytes - scores.nbytes if X.is_cuda else math.nan
    return seconds, residual(X, work.gamma, scores, values), extra / 1e9


def peer_line(product, X, work, our_seconds):
    for rank in PEER_RANKS if work.rank else [None]:
        if rank is None or residual(X, work.gamma, *peer_fit(product, X, work, rank)) <= work.tol:
            seconds, error, _ = measured(lambda r=rank: peer_fit(product, X, work, r), X, work)
            ratio = seconds / our_seconds
            return f"{seconds:.3g} s at rank {rank}, residual {error:.1e}: {ratio:.3g} times ours"
    return f"short of tol at rank {PEER_RANKS[-1]:,}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(WORKLOADS))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--most-rows", type=int, default=10**9)
    arguments = parser.parse_args()
    if arguments.device != "cpu" and not torch.cuda.is_available():
        parser.error("there is no CUDA device")
    name = "CPU" if arguments.device == "cpu" else torch.cuda.get_device_name(arguments.device)
    print(f"{name}, PyTorch {torch.__version__}")

    peers = {"PyTorch": by_pytorch}
    if importlib.util.find_spec("pykeops"):
        peers["KeOps"] = by_keops
    for name in arguments.names or WORKLOADS:
        work = WORKLOADS[name]
        random = torch.Generator(arguments.device).manual_seed(0)
        X = work.table(min(work.n, arguments.most_rows), random)
        seconds, error, extra = measured(lambda X=X, work=work: our_fit(X, work), X, work)
        print(
            f"{name}, {len(X):,} rows: {seconds:.3g} s, residual {error:.1e}, {extra:.1f} GB more"
        )
        for peer, product in peers.items() if len(X) <= MOST_PEER_ROWS else ():
            print(f"  {peer}: {peer_line(product, X, work, seconds)}", flush=True)
        del X


if __name__ == "__main__":
    main()

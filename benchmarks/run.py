"""Time, peak memory and accuracy beside scikit-learn's fastest solver that gets the same answer.

Usage: make bench [ARGS="NAME ..."]

Each library runs in a process of its own, whose peak memory includes the data and the imports.
"efficiency" is the time that the arithmetic of the route taken needs at this machine's `dgemm`
rate, or reading X at the memory's rate if that is longer, as a share of the time that the fit took.
"""

import sys
from unittest import mock

import numpy as np
from measure import best_time, describe_machine, in_new_process, machine_rates
from sklearn import decomposition, discriminant_analysis
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from workloads import KERNEL_PCA, LDA

import kernfold

LARGEST_FOR_PEER = 30_000
EXPONENTIAL = 36
"""The operations of one exponential: 18 instructions, each in the place of a multiply-add."""


def kernel_pca_work(model, X):
    """Fit once more, and return the operations that the route needs: half for those in float32."""
    # Imported here, so that they do not count towards scikit-learn's memory.
    from kernfold._backends.llvm.gram import CompiledGram
    from kernfold._methods.kernel.routes import low_rank

    n, d = X.shape
    products = []
    multiply = CompiledGram.multiply

    def counted(gram, vectors):
        before = gram.entries
        images = multiply(gram, vectors)
        products.append((gram.entries - before, vectors.shape[1], gram._dtype == np.float32))
        return images

    with (
        mock.patch.object(CompiledGram, "multiply", counted),
        mock.patch.object(low_rank, "feature_moments", wraps=low_rank.feature_moments) as summed,
    ):
        report = model.fit(X).solve_report_
    value = 2 * d + EXPONENTIAL
    operations = report.passes * n * n * value
    for call in summed.call_args_list:
        _, features, leading = call.args
        # A row's features take r², and a triangle of their scatter as much, less its late block.
        operations += n * (2 * features.rank**2 - (features.rank - leading) ** 2)
    for entries, width, single in products:
        operations += 2 * n * n * width - single * (n * n * width + entries * value / 2)
    return operations, X.nbytes


def time_kernel_pca(name, who):
    make, k, gamma = KERNEL_PCA[name]
    X = make()
    if who == "kernfold":
        model = kernfold.KernelPCA(k, gamma=gamma)
    elif who == "compat":
        model = kernfold.compat.KernelPCA(k, kernel="rbf", gamma=gamma)
    elif who == "Nystroem":
        features = Nystroem(gamma=gamma, n_components=200, random_state=0)
        model = make_pipeline(features, decomposition.PCA(k))
    else:
        model = decomposition.KernelPCA(
            k, kernel="rbf", gamma=gamma, eigen_solver=who, random_state=0
        )
    seconds, scores = best_time(lambda: model.fit_transform(X))
    work = kernel_pca_work(model, X) if who == "kernfold" else None
    return seconds, (scores**2).sum(axis=0), work


def time_lda(name, who):
    make, shrinkage = LDA[name]
    X, y = make()
    if who == "kernfold":
        model = kernfold.LDA(shrinkage=shrinkage)
    else:
        model = discriminant_analysis.LinearDiscriminantAnalysis(solver=who, shrinkage=shrinkage)
    seconds, _ = best_time(lambda: model.fit(X, y))
    return seconds, model.predict(X[:20_000]), (X.size * min(X.shape), X.nbytes)


def eigenvalue_gap(values, others):
    return np.abs(values / others - 1).max()


def label_gap(labels, others):
    return np.mean(labels != others)


def race(name, rates):
    if name in LDA:
        timer, gap, allowed = time_lda, label_gap, 0.005
        peers = {"lda-iris": ["svd", "lsqr", "eigen"], "lda-wide": ["lsqr"]}.get(
            name, ["lsqr", "eigen"]
        )
    else:
        timer, gap, allowed = time_kernel_pca, eigenvalue_gap, 1e-8
        peers = ["arpack", "randomized"] if KERNEL_PCA[name][1] >= 10 else ["arpack"]
        if len(KERNEL_PCA[name][0]()) > LARGEST_FOR_PEER:
            peers, allowed = ["Nystroem"], 1e-6
    (seconds, answer, work), memory = in_new_process(timer, name, "kernfold")
    runs = {peer: in_new_process(timer, name, peer) for peer in peers}
    right = [peer for peer, (run, _) in runs.items() if gap(answer, run[1]) <= allowed]
    if not right:
        sys.exit(f"{name}: kernfold agrees with none of {peers}")
    peer = min(right, key=lambda peer: runs[peer][0][0])
    (peer_seconds, peer_answer, _), peer_memory = runs[peer]
    limit = max(amount / rate for amount, rate in zip(work, rates, strict=True))
    cells = [name, f"{seconds:.3g}", peer, f"{peer_seconds:.3g}", f"{peer_seconds / seconds:.1f}"]
    cells += [
        f"{memory / 1e6:,.0f}",
        f"{peer_memory / 1e6:,.0f}",
        f"{gap(answer, peer_answer):.0e}",
    ]
    print("|", " | ".join(cells), f"| {limit / seconds:.0%} |", flush=True)
    if name == "roll-20k":
        (through_compat, *_), _ = in_new_process(timer, name, "compat")
        ratio = peer_seconds / through_compat
        print(
            f"| {name}, compat | {through_compat:.3g} | {peer} | {peer_seconds:.3g} | {ratio:.1f} |"
            + " |" * 4
        )


def main(names):
    if unknown := set(names) - {*KERNEL_PCA, *LDA}:
        sys.exit(f"No workload {sorted(unknown)}. Choose from {', '.join([*KERNEL_PCA, *LDA])}.")
    rates, _ = in_new_process(machine_rates)
    print(f"{describe_machine()}: {rates[0] / 1e9:.0f} GFLOP/s, {rates[1] / 1e9:.0f} GB/s\n")
    columns = "workload, seconds, peer, its seconds, ratio, MB, its MB, difference, efficiency"
    print("|", columns.replace(",", " |"), "|")
    print("|---" * 9 + "|")
    for name in names or [*KERNEL_PCA, *LDA]:
        race(name, rates)


if __name__ == "__main__":
    main(sys.argv[1:])

"""The models that are kept in each format version. Run it to write those that have no file yet.

A file that is there is never written again: it stands for what users have on their disks. Use
the oldest dependencies (`make test-oldest`), whose pickles the later ones can read.
"""

import copy
import functools
import json
import pickle
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import linear_kernel
from typer.testing import CliRunner

import kernfold
from kernfold import compat, kernels
from kernfold._store.file import FORMAT_VERSION
from kernfold.cli.commands.app import app


def table(n, d):
    return np.sin(np.outer(np.arange(1, n + 1), np.sqrt(np.arange(2, d + 2))) ** 1.5)


X = table(45, 3)
WIDE = table(9, 14)
Y = np.array(["ash", "elm", "oak"])[np.arange(45) % 3]
COMPOSITE = 2 * kernels.Matern(0.3, 2.5).on([2, 0]) * kernels.Tanimoto() + kernels.Polynomial(2)
JACCARD = kernels.Distance("jaccard")
AITCHISON = kernels.Distance("aitchison", pseudocount=0.5)


@functools.cache
def from_the_command_line():
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/table.npy", X * [1, 2, 3] + 0.5)
        words = ["kpca", f"{folder}/table.npy", "--save", f"{folder}/model"]
        assert CliRunner().invoke(app, words).exit_code == 0
        return kernfold.load(f"{folder}/model")


MODELS = {
    "kernel-pca": lambda: kernfold.KernelPCA(gamma="scale").fit(X),
    "kernel-pca-low-rank": lambda: kernfold.KernelPCA(gamma=0.4, rank=9).fit(X),
    "kernel-pca-laplacian": lambda: kernfold.KernelPCA(kernel="laplacian").fit(X),
    "kernel-pca-explicit": lambda: kernfold.KernelPCA(kernel="poly", degree=2).fit(X),
    "kernel-pca-offset": lambda: kernfold.KernelPCA(kernel="sigmoid", gamma=0.01).fit(X + 3),
    "kernel-pca-sparse": lambda: kernfold.KernelPCA().fit(sparse.csr_array(X.clip(0))),
    "kernel-pca-cosine": lambda: kernfold.KernelPCA(kernel=kernfold.kernels.Cosine()).fit(X),
    "kernel-pca-precomputed": lambda: kernfold.KernelPCA(kernel="precomputed").fit(WIDE @ WIDE.T),
    "kernel-pca-composite": lambda: kernfold.KernelPCA(kernel=COMPOSITE).fit(X + 3),
    "kernel-pca-distance": lambda: kernfold.KernelPCA(kernel=JACCARD).fit(WIDE > 0),
    "kernel-pca-aitchison": lambda: kernfold.KernelPCA(kernel=AITCHISON).fit(X > 0),
    "kernel-rda": lambda: kernfold.KernelRDA(kernel=JACCARD).fit(X > 0, {"tree": Y, "x": X[:, 0]}),
    "lda": lambda: kernfold.LDA().fit(X, Y),
    "lda-auto": lambda: kernfold.LDA(shrinkage="auto").partial_fit(X, Y, classes=np.unique(Y)),
    "lda-wide": lambda: kernfold.LDA(shrinkage="cv").fit(WIDE, Y[:9]),
    "qda": lambda: kernfold.QDA(pooling=0.2).fit(X, Y),
    "kernel-lda": lambda: kernfold.KernelDiscriminantAnalysis(rank=12).fit(X, Y),
    "kernel-lda-tuned": lambda: kernfold.KernelDiscriminantAnalysis().fit(X, X[:, 0] * X[:, 1] > 0),
    "detector": lambda: kernfold.KernelPCADetector(3, statistic="error").fit(X),
    "detector-auto": lambda: kernfold.KernelPCADetector(lags=1, false_alarm_rate=0.1).fit(X),
    "detector-wide": lambda: kernfold.KernelPCADetector(false_alarm_rate=0.2).fit(table(20, 24)),
    "detector-cosine": lambda: kernfold.KernelPCADetector(
        kernel="cosine", false_alarm_rate=0.1
    ).fit(X),
    "kernel-pca-linear": lambda: kernfold.KernelPCA(kernel=kernfold.kernels.Linear()).fit(X),
    "kernel-pca-source": from_the_command_line,
    "kernel-pca-weights": lambda: kernfold.KernelPCA().fit(X, sample_weight=1 + X[:, 0] ** 2),
    "lda-unfinished": lambda: kernfold.LDA().partial_fit(X[:4], [0, 0, 0, 1], classes=[0, 1, 2]),
    "lda-big-endian": lambda: kernfold.LDA().fit(X, (np.arange(45) % 3).astype(">i2")),
    "qda-wide": lambda: kernfold.QDA(shrinkage=0.3, priors=[1, 2, 1]).fit(WIDE, Y[:9]),
    "qda-wide-sparse": lambda: kernfold.QDA(pooling=0.5).fit(sparse.csr_array(WIDE.clip(0)), Y[:9]),
    "lda-factored": lambda: kernfold.LDA().fit(WIDE, Y[:9]),
    "lda-factored-auto": lambda: kernfold.LDA(shrinkage="auto").fit(WIDE, Y[:9]),
    "lda-wide-sparse": lambda: kernfold.LDA().fit(sparse.csr_array(WIDE.clip(0)), Y[:9]),
    "qda-factored": lambda: kernfold.QDA(shrinkage=0.3, pooling=0.5).fit(WIDE, Y[:9]),
}

ONLY_PICKLED = {
    "kernel-pca-callable": lambda: kernfold.KernelPCA(kernel=linear_kernel).fit(X),
    "compat-kernel-pca": lambda: compat.KernelPCA(2, fit_inverse_transform=True).fit(X),
    "compat-kernel-pca-callable": lambda: compat.KernelPCA(2, kernel=np.dot).fit(X[:12]),
    "compat-lda": lambda: compat.LinearDiscriminantAnalysis("eigen").fit(X, Y),
    "compat-lda-wide": lambda: compat.LinearDiscriminantAnalysis(store_covariance=True).fit(
        WIDE, Y[:9]
    ),
    "compat-lda-factored": lambda: compat.LinearDiscriminantAnalysis("lsqr", 0.2).fit(WIDE, Y[:9]),
    "compat-qda": lambda: compat.QuadraticDiscriminantAnalysis(store_covariance=True).fit(X, Y),
}


def outputs(model):
    """Return the model's public attributes, and what its methods say of a few rows, as JSON."""
    new = 0.9 * table(4, model.n_features_in_)
    new = new > 0.5 if getattr(model, "kernel", None) in (JACCARD, AITCHISON) else new
    if not model.__sklearn_is_fitted__():
        model = copy.deepcopy(model).partial_fit(X, np.arange(45) % 3)
    hasattr(model, "covariance_")  # of wide data, it is formed when it is first read
    found = {name: value for name, value in vars(model).items() if name[0] != "_" == name[-1]}
    methods = ["predict", "predict_log_proba", "decision_function"]
    methods += ["score_samples", "contributions"]
    if getattr(model, "solver", None) != "lsqr":  # scikit-learn's has no axes
        methods.append("transform")
    kernel_methods = {"precomputed": [], "laplacian": ["reconstruction_error"]}
    kernel = str(getattr(model, "kernel", None))
    if kernel.startswith(("<", "Distance")):  # these have no pre-images either
        kernel = "laplacian"
    methods += kernel_methods.get(kernel, ["reconstruction_error", "denoise"])
    if getattr(model, "leverage_limit_", None):  # it has no components
        methods = ["decision_function", "contributions", "leverage", "mahalanobis"]
    found |= {name: getattr(model, name)(new) for name in methods if hasattr(model, name)}
    arrays = {name: np.asarray(value) for name, value in found.items()}
    return {name: value.tolist() for name, value in arrays.items() if value.dtype.kind != "O"}


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    for name, make in (MODELS | ONLY_PICKLED).items():
        model = make()
        path = folder / name
        if name in MODELS and not path.with_suffix(".kernfold").exists():
            model.save(path.with_suffix(".kernfold"))
        if not path.with_suffix(".pickle").exists():
            path.with_suffix(".pickle").write_bytes(pickle.dumps(model))
        if not path.with_suffix(".json").exists():
            path.with_suffix(".json").write_text(json.dumps(outputs(model)) + "\n")

"""The models that are kept in each format version. Run it to write those that have no file yet.

A file that is there is never written again: it stands for what users have on their disks.
"""

import json
from pathlib import Path

import numpy as np
from scipy import sparse

import kernfold
from kernfold._store.file import FORMAT_VERSION


def table(n, d):
    return np.sin(np.outer(np.arange(1, n + 1), np.sqrt(np.arange(2, d + 2))) ** 1.5)


X, WIDE = table(45, 3), table(9, 14)
Y = np.array(["ash", "elm", "oak"])[np.arange(45) % 3]

MODELS = {
    "kernel-pca": lambda: kernfold.KernelPCA(gamma="scale").fit(X),
    "kernel-pca-low-rank": lambda: kernfold.KernelPCA(gamma=0.4, rank=9).fit(X),
    "kernel-pca-laplacian": lambda: kernfold.KernelPCA(kernel="laplacian").fit(X),
    "kernel-pca-explicit": lambda: kernfold.KernelPCA(kernel="poly", degree=2).fit(X),
    "kernel-pca-offset": lambda: kernfold.KernelPCA(kernel="sigmoid", gamma=0.01).fit(X + 3),
    "kernel-pca-sparse": lambda: kernfold.KernelPCA().fit(sparse.csr_array(X.clip(0))),
    "kernel-pca-cosine": lambda: kernfold.KernelPCA(kernel=kernfold.kernels.Cosine()).fit(X),
    "kernel-pca-precomputed": lambda: kernfold.KernelPCA(kernel="precomputed").fit(WIDE @ WIDE.T),
    "lda": lambda: kernfold.LDA().fit(X, Y),
    "lda-auto": lambda: kernfold.LDA(shrinkage="auto").partial_fit(X, Y, classes=np.unique(Y)),
    "lda-wide": lambda: kernfold.LDA(shrinkage="cv").fit(WIDE, Y[:9]),
    "qda": lambda: kernfold.QDA(pooling=0.2).fit(X, Y),
    "kernel-lda": lambda: kernfold.KernelDiscriminantAnalysis(rank=12).fit(X, Y),
    "detector": lambda: kernfold.KernelPCADetector(3).fit(X),
}


def outputs(model):
    """Return the model's public attributes, and what its methods say of a few rows, as JSON."""
    new = 0.9 * table(4, model.n_features_in_)
    found = {name: value for name, value in vars(model).items() if name[0] != "_" == name[-1]}
    methods = ["transform", "predict", "predict_log_proba", "score_samples", "contributions"]
    kernel_methods = {"precomputed": [], "laplacian": ["reconstruction_error"]}
    kernel = str(getattr(model, "kernel", None))
    methods += kernel_methods.get(kernel, ["reconstruction_error", "denoise"])
    found |= {name: getattr(model, name)(new) for name in methods if hasattr(model, name)}
    arrays = {name: np.asarray(value) for name, value in found.items()}
    return {name: value.tolist() for name, value in arrays.items() if value.dtype.kind != "O"}


if __name__ == "__main__":
    folder = Path(__file__).with_name(f"v{FORMAT_VERSION}")
    folder.mkdir(exist_ok=True)
    for name, make in MODELS.items():
        if not (path := folder / f"{name}.kernfold").exists():
            model = make()
            model.save(path)
            path.with_suffix(".json").write_text(json.dumps(outputs(model)) + "\n")

"""The error of restored digits, beside linear PCA and scikit-learn's `inverse_transform`.

python benchmarks/denoising.py usps.npz

usps.npz holds the postal digits as `X` and `X_test`, with pixels from -1 to 1.
"""

import sys

import numpy as np
from sklearn import decomposition

from kernfold import KernelPCA

COMPONENTS = 512


def errors(X, clean):
    """Yield each method, and its mean squared error on a noisy copy of `clean`."""
    noisy = clean + np.random.default_rng(0).normal(0, 0.5, clean.shape)

    def error(restored):
        return np.mean((restored - clean) ** 2)

    def round_trip(model):
        return error(model.inverse_transform(model.transform(noisy)))

    yield "no denoising", error(noisy)
    model = KernelPCA(COMPONENTS, gamma="scale").fit(X)
    yield "denoise", error(model.denoise(noisy))
    yield "inverse_transform", round_trip(model)

    linear = {k: round_trip(decomposition.PCA(k, svd_solver="full").fit(X)) for k in range(1, 257)}
    best = min(linear, key=linear.get)
    yield f"linear PCA, {best} components", linear[best]

    peer = decomposition.KernelPCA(
        COMPONENTS, kernel="rbf", gamma=model.gamma_, fit_inverse_transform=True
    )
    for alpha in 10.0 ** np.arange(0, -13, -1):
        yield f"scikit-learn, alpha={alpha:g}", round_trip(peer.set_params(alpha=alpha).fit(X))


if __name__ == "__main__":
    digits = np.load(sys.argv[1])
    print("| method | mean squared error |\n|---|---|")
    for method, error in errors(digits["X"][:2000], digits["X_test"][:300]):
        print(f"| {method} | {error:.3f} |", flush=True)

"""Compare LDA with PCA as a projection, and with logistic regression and QDA as a classifier."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from kernfold import LDA, QDA
from kernfold.plot import DecisionRegionDisplay, EmbeddingDisplay, ShrinkageCurveDisplay

# As a projection: 13 measurements of 178 wines from three cultivars.
wines, cultivar = load_wine(return_X_y=True)
wines, cultivar = scale(wines), np.char.add("Cultivar ", (cultivar + 1).astype(str))
figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
pca = EmbeddingDisplay.from_estimator(PCA(2).fit(wines), wines, cultivar, ax=axes[0])
lda = EmbeddingDisplay.from_estimator(LDA().fit(wines, cultivar), wines, cultivar, ax=axes[1])
pca.key_.remove()
figure.savefig("lda_vs_pca.png")


# As a classifier: three Gaussian classes whose covariances differ.
def draw(count, seed):
    rng = np.random.default_rng(seed)
    shapes = [
        ([0, 0], [[0.25, 0], [0, 0.25]]),
        ([-1.5, 1], [[3, 2.4], [2.4, 3]]),
        ([2, -0.5], [[0.6, 0], [0, 4]]),
    ]
    rows = [rng.multivariate_normal(mean, spread, count) for mean, spread in shapes]
    return np.concatenate(rows), np.repeat(["A", "B", "C"], count)


(X, y), (X_test, y_test) = draw(150, seed=0), draw(5000, seed=1)
models = {"LDA": LDA(), "Logistic regression": LogisticRegression(), "QDA": QDA()}
accuracy = {name: model.fit(X, y).score(X_test, y_test) for name, model in models.items()}
figure, axes = plt.subplots(1, 3, figsize=(11, 4), layout="constrained")
figure.get_layout_engine().set(wspace=0.05)
for ax, (name, model) in zip(axes, models.items(), strict=True):
    DecisionRegionDisplay.from_estimator(model, X, y, ax=ax)
    ax.set_title(f"{name}\naccuracy on new rows: {accuracy[name]:.0%}")
    ax.get_legend().set_visible(ax is axes[-1])
figure.savefig("lda_regions.png", dpi=90)

# 120 handwritten digits are too few to estimate the covariance of 64 pixels, so shrinkage helps.
pixels, digit = load_digits(return_X_y=True)
few = np.random.default_rng(0).choice(len(digit), 120, replace=False)
shrunk = LDA(shrinkage="cv").fit(pixels[few], digit[few])
ShrinkageCurveDisplay.from_estimator(shrunk).figure_.savefig("shrinkage_curve.png")

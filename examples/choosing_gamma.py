"""Choosing gamma for two rings, with labels and without."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_circles

from kernfold import KernelPCA, class_separability, select_gamma
from kernfold.plot import EmbeddingDisplay, GammaCurveDisplay

X, ring = make_circles(200, factor=0.3, noise=0.06, random_state=0)

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
separability = {}
for (left, right), (name, y) in zip(axes, {"With": ring, "Without": None}.items(), strict=True):
    choice = select_gamma(X, y)
    model = KernelPCA(gamma=choice.gamma).fit(X)
    separability[name] = class_separability(model.transform(X), ring)
    GammaCurveDisplay.from_selection(choice, ax=left)
    EmbeddingDisplay.from_estimator(model, X, ring, ax=right)
    left.set_title(f"{name} labels")
figure.savefig("choosing_gamma.png", dpi=90)

"""Choose gamma for two rings, once with their labels and once without them."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_circles

from kernfold import KernelPCA, class_separability, select_gamma
from kernfold.plot import EmbeddingDisplay, GammaCurveDisplay

X, is_inner = make_circles(200, factor=0.3, noise=0.06, random_state=0)
ring = np.where(is_inner, "inner ring", "outer ring")

figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
figure.get_layout_engine().set(wspace=0.05, hspace=0.06)
separability = {}
for (left, right), (name, y) in zip(axes, {"With": ring, "Without": None}.items(), strict=True):
    choice = select_gamma(X, y)
    model = KernelPCA(gamma=choice.gamma).fit(X)
    separability[name] = class_separability(model.transform(X), ring)
    GammaCurveDisplay.from_selection(choice, ax=left)
    EmbeddingDisplay.from_estimator(model, X, ring, ax=right)
    left.set_title(f"Choosing γ {name.lower()} the labels")
    right.set_aspect("equal", adjustable="datalim")
figure.savefig("choosing_gamma.png", dpi=90)

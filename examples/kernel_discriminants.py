"""Classify three interleaved spirals, which no straight boundary can separate."""

import matplotlib.pyplot as plt
import numpy as np

from kernfold import LDA, KernelDiscriminantAnalysis
from kernfold.plot import DecisionRegionDisplay, EmbeddingDisplay


def spirals(count, seed):
    rng = np.random.default_rng(seed)
    arm, radius = np.arange(count) % 3, rng.uniform(0.15, 1, count)
    angle = 2 * np.pi * (radius + arm / 3)
    rows = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return rows + rng.normal(scale=0.04, size=rows.shape), np.array(["A", "B", "C"])[arm]


(X, y), (X_test, y_test) = spirals(600, seed=0), spirals(1500, seed=1)
models = {"LDA": LDA(), "Kernel LDA": KernelDiscriminantAnalysis()}
accuracy = {name: model.fit(X, y).score(X_test, y_test) for name, model in models.items()}

figure, axes = plt.subplots(1, 3, figsize=(11.5, 4), layout="constrained")
figure.get_layout_engine().set(wspace=0.05)
for ax, (name, model) in zip(axes[:2], models.items(), strict=True):
    DecisionRegionDisplay.from_estimator(model, X, y, ax=ax)
    ax.set_title(f"{name}\naccuracy on new rows: {accuracy[name]:.1%}")
    ax.get_legend().remove()
EmbeddingDisplay.from_estimator(models["Kernel LDA"], X_test, y_test, ax=axes[2])
axes[2].set_title("The new rows\non the axes of kernel LDA")
figure.savefig("kernel_discriminants.png", dpi=90)

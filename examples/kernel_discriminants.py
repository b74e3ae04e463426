"""Three spiral arms, which no straight boundary parts."""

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

figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
for ax, (name, model) in zip(axes[:2], models.items(), strict=True):
    DecisionRegionDisplay.from_estimator(model, X, y, ax=ax)
    ax.set_title(f"{name}: {accuracy[name]:.1%} of new rows right")
    ax.get_legend().remove()
EmbeddingDisplay.from_estimator(models["Kernel LDA"], X_test, y_test, ax=axes[2])
axes[2].set_title("The new rows on its two axes")
figure.savefig("kernel_discriminants.png", dpi=90)

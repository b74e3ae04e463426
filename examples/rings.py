"""Two concentric rings: the RBF kernel separates them, and the linear kernel does not."""

import numpy as np

from kernfold import KernelPCA
from kernfold.plot import PCAComparisonDisplay

rng = np.random.default_rng(0)
ring = np.repeat(["inner", "outer"], 200)
radius = np.where(ring == "inner", 0.5, 3.0)
angle = rng.uniform(0, 2 * np.pi, len(ring))
X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
X += rng.normal(scale=0.05, size=X.shape)

model = KernelPCA(kernel="rbf", gamma=0.5).fit(X)
display = PCAComparisonDisplay.from_estimator(model, X, ring)
display.ax_[1].set_aspect("equal", adjustable="datalim")
display.figure_.savefig("rings.png")

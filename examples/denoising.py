"""Noisy handwritten digits, restored by kernel PCA and by linear PCA."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from kernfold import KernelPCA

rng = np.random.default_rng(0)
pixels = rng.permutation(load_digits().data / 16)
X, clean = pixels[:800], pixels[800:1000]
noisy = clean + rng.normal(scale=0.25, size=clean.shape)

# To be generous to linear PCA, give it the number of components that restores these rows best.
linear = min(
    (KernelPCA(count, kernel="linear").fit(X).denoise(noisy) for count in range(4, 40, 2)),
    key=lambda restored: np.mean((restored - clean) ** 2),
)
kernel = KernelPCA(200, gamma="scale").fit(X).denoise(noisy)

versions = {"Clean": clean, "Noisy": noisy, "Linear PCA": linear, "Kernel PCA": kernel}
errors = {name: np.mean((rows - clean) ** 2) for name, rows in versions.items()}
figure, axes = plt.subplots(4, 1, figsize=(8, 3.8), layout="constrained")
for ax, (name, rows) in zip(axes, versions.items(), strict=True):
    images = np.pad(rows[:12].reshape(-1, 8, 8), ((0, 0), (0, 0), (1, 1)))
    ax.imshow(np.hstack(images), cmap="gray_r", vmin=0, vmax=1)
    title = f"{name}: mean squared error {errors[name]:.3f}" if errors[name] else name
    ax.set_title(title, loc="left")
    ax.set_axis_off()
figure.savefig("denoising.png")

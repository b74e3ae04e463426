"""Draw five views of kernel PCA on a noisy Swiss roll, with a wide RBF kernel."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_swiss_roll

from kernfold import KernelPCA, plot

X, position = make_swiss_roll(2800, noise=1.0, random_state=0)
model = KernelPCA(n_components=10, gamma=1e-3).fit(X)

data = plot.DataEmbeddingDisplay.from_estimator(model, X, position, color_name="position")
data.ax_[0].view_init(elev=12, azim=-75)
data.ax_[0].yaxis.labelpad = 12
data.figure_.savefig("swiss_roll_data.png", dpi=90)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
figure.get_layout_engine().set(wspace=0.1)
plot.KernelMatrixDisplay.from_estimator(model, X, position, color_name="position", ax=left)
plot.SpectrumDisplay.from_estimator(model, ax=right)
figure.savefig("swiss_roll_kernel.png", dpi=90)

comparison = plot.PCAComparisonDisplay.from_estimator(model, X, position, color_name="position")
comparison.figure_.savefig("swiss_roll_linear.png", dpi=90)

# New rows are projected onto the components that were fitted to the training rows.
X_new, position_new = make_swiss_roll(300, noise=1.0, random_state=1)
figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharex=True, sharey=True, layout="constrained")
old = plot.EmbeddingDisplay.from_estimator(model, X, position, ax=axes[0])
new = plot.EmbeddingDisplay.from_estimator(model, X_new, position_new, ax=axes[1])
new.artist_.set_clim(old.artist_.get_clim())
new.key_.set_label("position")
old.key_.remove()
axes[0].set_title("2,800 training rows")
axes[1].set(title="300 new rows", ylabel="")
figure.savefig("swiss_roll_new_rows.png", dpi=90)

gammas = [1e-4, 1e-3, 1e-2, 1e-1]
sweep = plot.GammaSweepDisplay.from_estimator(
    model, X, position, gammas=gammas, color_name="position"
)
for shown in sweep.embeddings:
    shown.ax_.locator_params(nbins=4)
sweep.figure_.savefig("swiss_roll_sweep.png", dpi=90)

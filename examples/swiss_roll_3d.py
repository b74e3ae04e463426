"""A clean Swiss roll in three dimensions, beside its embedding by a narrow RBF kernel."""

from sklearn.datasets import make_swiss_roll

from kernfold import KernelPCA
from kernfold.plot import DataEmbeddingDisplay

X, position = make_swiss_roll(1000, noise=0.2, random_state=0)
model = KernelPCA(gamma=0.1).fit(X)

display = DataEmbeddingDisplay.from_estimator(model, X, position, color_name="position")
display.ax_[0].view_init(elev=12, azim=-75)
display.ax_[0].yaxis.labelpad = 12
display.figure_.savefig("swiss_roll_3d.png", dpi=90)

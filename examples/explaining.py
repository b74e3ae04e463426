"""Show which measurements of 178 wines drive the components, in figures for a journal's column."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernfold import KernelPCA
from kernfold.plot import BiplotDisplay, ImportanceDisplay

wines = load_wine(as_frame=True)
X = wines.data.rename(columns={"od280/od315_of_diluted_wines": "OD280/OD315"})
cultivar = (wines.target + 1).rename("Cultivar")
model = make_pipeline(StandardScaler(), KernelPCA(2, gamma=0.05)).fit(X)

figure, ax = plt.subplots(figsize=(3.5, 4), layout="constrained")
biplot = BiplotDisplay.from_estimator(model, X, cultivar, ellipses=True, ax=ax)
figure.savefig("biplot.png", dpi=120)

figure, ax = plt.subplots(figsize=(3.5, 4), layout="constrained")
ImportanceDisplay.from_estimator(model, X, ax=ax)
figure.savefig("importances.png", dpi=120)

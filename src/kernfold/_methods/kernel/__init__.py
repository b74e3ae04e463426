"""Kernel PCA, and the methods that build on it. `fit` is the way in; `plan` picks its route."""

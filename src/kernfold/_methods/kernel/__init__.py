"""Kernel PCA: the leading eigenpairs of the centred kernel matrix HKH, and a bound on their error."""

"""Kernel PCA: the leading eigenpairs of the centred kernel matrix HKH, with an error bound."""

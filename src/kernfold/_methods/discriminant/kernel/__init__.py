"""The kernel discriminant, which tunes itself on rows left out. `fit.py` is its driver.

Fisher's discriminant with a shrunk covariance is a ridge regression of the class indicators,
followed by LDA of the fitted values. See Hastie, Buja and Tibshirani, "Penalized discriminant
analysis", Annals of Statistics 23 (1995). The regression is on a kernel's values with landmarks.
"""

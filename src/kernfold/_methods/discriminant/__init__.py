"""Linear and quadratic discriminant analysis, from the rows to a frozen model.

`statistics` reduces the rows to what a fit needs. For a tall table that is the moments of each
class. For a wide one, with more features than rows, it is the rows themselves (`centred_rows`).
`covariance` factorises a covariance of either kind, and the other modules are written once for
both. In a stored model, `factors` stands in for the rows of a wide table.
"""

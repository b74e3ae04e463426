"""Linear and quadratic discriminant analysis, from the rows to a frozen model.

`sample` reduces the rows to what a fit needs: their moments, or for wide data a `CentredRows`.
`covariance` factorises either kind. The other modules are written once for both. `factors` stands
in for the rows of wide data in a stored model.
"""

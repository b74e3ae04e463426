"""The Nyström approximation K ≈ F Fᵀ, where F = K(X, P) L⁻ᵀ for landmarks P, and K(P, P) = L Lᵀ.

`landmarks.py` chooses P, `covariance.py` multiplies by FᵀF without forming F, and
`error_estimate.py` measures E = K − F Fᵀ. Nothing here knows what the approximation is for.
See Williams and Seeger, "Using the Nyström method to speed up kernel machines", NIPS 2000.
"""

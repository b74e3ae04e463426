"""The scikit-learn protocol: argument checks and fitted attributes, no mathematics."""

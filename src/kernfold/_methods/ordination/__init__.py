"""Tests and constrained axes of an ordination, from the centred kernel matrix G = HKH."""

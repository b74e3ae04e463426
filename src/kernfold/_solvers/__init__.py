"""Eigen and least-squares solvers, which know only an operator."""

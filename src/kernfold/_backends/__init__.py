"""Blocks of a kernel matrix, and their products with vectors."""

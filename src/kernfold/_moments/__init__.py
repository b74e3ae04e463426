"""Sums, means and scatter of blocks of rows, in records that merge."""

"""The novelty detector: its statistics, and their limits from rows left out. `fit.py` drives it."""

"""Stored models: the model file, pickles, and all that lets those of earlier releases open."""

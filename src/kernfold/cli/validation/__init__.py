"""The accuracy of a classifier on rows that are held out of its fit."""

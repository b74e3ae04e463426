"""Checks for what can be fitted or scored, but would mislead. Each gives a warning or an error."""

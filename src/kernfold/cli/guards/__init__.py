"""Checks for what can be fitted or scored, but would mislead. They warn, and change no result."""

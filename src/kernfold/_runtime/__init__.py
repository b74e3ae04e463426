"""Threads and memory: what a call may use of the machine, and how it shares the work."""

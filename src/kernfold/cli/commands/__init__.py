"""The commands: `app` declares them, and each has a module that does its work."""

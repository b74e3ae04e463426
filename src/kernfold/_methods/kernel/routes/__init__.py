"""The routes, each of which carries out one kind of plan."""

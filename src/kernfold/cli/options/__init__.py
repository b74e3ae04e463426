"""The options, and the records made from them. Nothing here imports a numerical library."""

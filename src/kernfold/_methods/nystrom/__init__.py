"""The Nyström approximation of a kernel matrix: its landmarks, its products and its error."""

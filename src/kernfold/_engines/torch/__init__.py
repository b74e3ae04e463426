"""The engine for PyTorch tensors."""

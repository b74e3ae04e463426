"""What a pickled callable kernel of format 1, fitted to a tensor, calls by this module's name."""

from .torch.rows import _on_device

__all__ = ["_on_device"]

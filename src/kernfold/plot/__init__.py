"""Pictures of fitted models, in the shape of scikit-learn's Displays.

A Display holds numbers. `from_estimator` computes and draws them, `plot` draws them again, and
`ax_` and `figure_` hold the result. Matplotlib is imported only to draw, and pyplot only when no
`ax` is given.
"""

from ._comparison import PCAComparisonDisplay
from ._embedding import EmbeddingDisplay

__all__ = ["EmbeddingDisplay", "PCAComparisonDisplay"]

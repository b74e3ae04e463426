"""Pictures of fitted models, in the shape of scikit-learn's Displays.

A Display holds numbers. `from_estimator` computes and draws them, `plot` draws them again, and
`ax_` and `figure_` hold the result. Matplotlib is imported only to draw, and pyplot only when no
`ax` is given.
"""

from ._biplot import BiplotDisplay
from ._comparison import PCAComparisonDisplay
from ._control import ControlChartDisplay
from ._curves import GammaCurveDisplay, ShrinkageCurveDisplay
from ._data import DataEmbeddingDisplay
from ._embedding import EmbeddingDisplay
from ._importance import ImportanceDisplay
from ._matrix import KernelMatrixDisplay
from ._regions import DecisionRegionDisplay
from ._spectrum import SpectrumDisplay
from ._sweep import GammaSweepDisplay

__all__ = [
    "BiplotDisplay",
    "ControlChartDisplay",
    "DataEmbeddingDisplay",
    "DecisionRegionDisplay",
    "EmbeddingDisplay",
    "GammaCurveDisplay",
    "GammaSweepDisplay",
    "ImportanceDisplay",
    "KernelMatrixDisplay",
    "PCAComparisonDisplay",
    "ShrinkageCurveDisplay",
    "SpectrumDisplay",
]

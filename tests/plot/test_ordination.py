"""The figures of an ordination."""

import numpy as np
import pytest
from kernel_cases import COUNTS, centred, half_square
from numpy.testing import assert_allclose

import kernfold as kf
from kernfold.kernels import Distance
from kernfold.plot import BiplotDisplay, EmbeddingDisplay, SpectrumDisplay

X, GROUPS = COUNTS[10:50], np.arange(40) % 3


@pytest.mark.parametrize(
    "kind, model, label",
    [
        (EmbeddingDisplay, kf.KernelPCA(kernel=Distance("hellinger")), "PCoA 1"),
        (EmbeddingDisplay, kf.KernelRDA(), "db-RDA 1"),
        (BiplotDisplay, kf.LDA(), "LD1"),
    ],
)
def test_both_axes_have_one_scale(kind, model, label):
    ax = kind.from_estimator(model.fit(X, GROUPS), X).ax_
    ax.figure.draw_without_rendering()
    across, up = np.diff(ax.transData.transform([(0, 0), (1, 1)]), axis=0)[0]
    assert across == pytest.approx(up, rel=0.01) and ax.get_xlabel().startswith(label)


def test_a_scree_plot_has_ten_values_and_room_for_shares_above_the_whole():
    values = np.linalg.eigvalsh(centred(half_square("sqeuclidean")(X, X)))
    model = kf.KernelPCA(2, kernel=Distance("sqeuclidean")).fit(X)
    display = SpectrumDisplay.from_estimator(model, X)
    assert_allclose([bar.get_height() for bar in display.bars_], values[:-11:-1], rtol=1e-4)
    assert 1 < display.line_.get_ydata().max() < display.line_.axes.get_ylim()[1]
    assert f"{values[values < 0].sum() / values.sum():.1%}" in display.ax_.texts[0].get_text()

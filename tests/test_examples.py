"""Every example runs, and the pictures show what the docs say that they show."""

import contextlib
import functools
import runpy
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from matplotlib import image, pyplot
from scipy.stats import spearmanr
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted(path.stem for path in (ROOT / "examples").glob("*.py"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Return a function that runs an example once, and gives its variables and its directory."""

    @functools.cache
    def run(name):
        script, directory = str(ROOT / "examples" / f"{name}.py"), tmp_path_factory.mktemp(name)
        with contextlib.chdir(directory), mock.patch.object(sys, "argv", [script]):
            variables = runpy.run_path(script, run_name="__main__")
        pyplot.close("all")
        return variables, directory

    return run


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_and_no_picture_is_blank(run, name):
    for picture in run(name)[1].glob("*.png"):
        assert image.imread(picture)[..., :3].std() > 0.05


def straight_lines(scores, labels):
    """Return the share of the rows that straight boundaries put on their own side."""
    return SVC(kernel="linear", C=100).fit(scores, labels).score(scores, labels)


def test_only_the_rbf_kernel_separates_the_rings(run):
    example = run("rings")[0]
    display, inner = example["display"], example["ring"] == "inner"
    first = display.kernel.scores[:, 0]
    assert abs(first[inner].mean() - first[~inner].mean()) > 3 * np.ptp(first[inner])
    assert len(set(np.sign(first) * np.where(inner, 1, -1))) == 1
    assert straight_lines(display.linear.scores, inner) < 0.75


def test_a_wide_kernel_is_nearly_linear_pca(run):
    example = run("swiss_roll")[0]
    kernel, linear = example["comparison"].kernel.scores, example["comparison"].linear.scores
    for axis in range(2):
        assert abs(np.corrcoef(kernel[:, axis], linear[:, axis])[0, 1]) > 0.99
        assert abs(spearmanr(kernel[:, axis], example["position"])[0]) < 0.6
    assert example["model"].explained_variance_ratio_[:3].sum() == pytest.approx(0.88, abs=0.005)


def test_new_rows_land_beside_training_rows_of_their_colour(run):
    example = run("swiss_roll")[0]
    neighbours = KNeighborsRegressor().fit(example["old"].scores[:, :2], example["position"])
    assert neighbours.score(example["new"].scores[:, :2], example["position_new"]) > 0.9


def test_as_gamma_grows_the_layers_overlap_and_the_matrix_turns_diagonal(run):
    example = run("swiss_roll")[0]
    sweep, position = example["sweep"], example["position"]
    order = [
        KNeighborsRegressor(20).fit(shown.scores, position).score(shown.scores, position)
        for shown in sweep.embeddings
    ]
    assert min(order[:2]) > 0.95 and order[2] < 0.7
    diagonal = [
        (shown.matrix.diagonal() ** 2).sum() / (shown.matrix**2).sum() for shown in sweep.matrices
    ]
    assert diagonal == sorted(diagonal) and diagonal[-1] > 10 * diagonal[0]


def test_a_narrow_kernel_spreads_the_inner_turn_and_crowds_the_outer(run):
    example = run("swiss_roll_3d")[0]
    embedding, position = example["display"].embedding, example["position"]
    inner, outer = embedding.scores[position < 7], embedding.scores[position > 12]
    assert (inner.std(axis=0) > 10 * outer.std(axis=0)).all()
    assert embedding.shares.sum() < 0.05


def test_the_wines_overlap_under_pca_and_not_under_lda(run):
    example = run("discriminants")[0]
    assert straight_lines(example["lda"].scores, example["cultivar"]) == 1
    assert straight_lines(example["pca"].scores, example["cultivar"]) < 1


def test_curved_boundaries_suit_unequal_covariances(run):
    accuracy = run("discriminants")[0]["accuracy"]
    assert list(accuracy.values()) == pytest.approx([0.86, 0.90, 0.93], abs=0.005)


def test_shrinkage_helps_with_few_digits(run):
    scores = run("discriminants")[0]["shrunk"].cv_scores_
    assert [scores[0], scores.max(), scores[-1]] == pytest.approx([0.80, 0.90, 0.85], abs=0.005)


def test_kernel_pca_restores_the_digits_better_than_linear_pca(run):
    errors = run("denoising")[0]["errors"]
    assert errors["Kernel PCA"] < 0.7 * errors["Linear PCA"] < 0.35 * errors["Noisy"]


def test_the_fading_sensor_raises_alarms_and_is_blamed(run):
    example = run("novelty")[0]
    assert example["alarms"][:400].mean() < 0.03 and example["alarms"][400:].mean() > 0.7
    assert example["blame"].argmax() == 3


def test_only_labels_find_the_gamma_that_parts_the_rings(run):
    separability = run("choosing_gamma")[0]["separability"]
    assert separability["With"] > 1 and separability["Without"] < 0.01


def test_the_kernel_discriminant_follows_the_spirals(run):
    accuracy = run("kernel_discriminants")[0]["accuracy"]
    assert accuracy["LDA"] < 0.5 and accuracy["Kernel LDA"] > 0.99

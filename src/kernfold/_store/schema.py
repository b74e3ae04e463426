"""What each class stores: the names, types and shapes of the entries. See docs/model-file.md.

The names are the format. An attribute or a field may be renamed, if its entry then names it.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from .. import kernels
from .._arrays import Array
from .._methods.detector.leverage import Leverage
from .._methods.detector.mahalanobis import Mahalanobis
from .._methods.detector.wide_mahalanobis import WideMahalanobis
from .._methods.discriminant.centred_rows import CentredRows
from .._methods.discriminant.classes import Settings
from .._methods.discriminant.covariance import SpanCovariance, SpanRoot
from .._methods.discriminant.factors import FactoredMoments
from .._methods.discriminant.kernel.calibration import Calibration
from .._methods.discriminant.kernel.leave_one_out import Recipe
from .._methods.discriminant.linear import Affine, LinearModel
from .._methods.discriminant.quadratic import QuadraticModel, Whitener
from .._methods.discriminant.statistics import KeptRows
from .._methods.kernel.fit import SolveReport
from .._methods.nystrom.features import NystromFeatures
from .._methods.projection import Projection
from .._moments.sums import ClassMoments
from ..kernels._unfolded import SPARE_COLUMNS
from .entries import ABSENT, REQUIRED, Entry, Schema, build, measure, walk


@dataclass(frozen=True)
class Source:
    """What the command line knew of the table that a model was fitted to.

    Attributes
    ----------
    shift, scale : ndarray of shape (d,), or None
        The model was fitted to ``(X - shift) / scale``, and does the same to the rows it is given.
    notes : dict
        Plain values and arrays that only the command line reads, such as the columns' ranges.
    relative : bool
        Whether each row became shares of its total, before any `shift`.
    """

    shift: Array | None
    scale: Array | None
    notes: dict[str, Any]
    relative: bool = False


def _entry(spec: Entry | str | type) -> Entry:
    """Spell an entry out. Text is the shape of an array of numbers, optional if it ends in "?"."""
    if isinstance(spec, str):
        default = ABSENT if spec.endswith("?") else REQUIRED
        return Entry("float|int", spec.rstrip("?"), default)
    return spec if isinstance(spec, Entry) else Entry(spec)


def _group(*others: Schema, **specs: Entry | str | type) -> Schema:
    """Return the entries of some other groups together with these."""
    entries: dict[str, Entry] = {}
    for other in reversed(others):
        entries.update(other)
    entries.update({name: _entry(spec) for name, spec in specs.items()})
    return entries


def _record(kind: type, attribute: str = "", *others: Schema, **specs: Any) -> Entry:
    """Return the entry of a dataclass, whose fields are a `_group`."""
    return Entry(kind, attribute=attribute, parts=_group(*others, **specs))


def _optional(spec: Entry | type, bulky: bool = False) -> Entry:
    return _entry(spec)._replace(default=ABSENT, bulky=bulky)


_SOURCE = _group(shift="d?", scale="d?", notes=dict, relative=Entry(bool, default=False))
_ALL = _group(
    n_features_in_=Entry(Integral, "d"),
    feature_names_in_=Entry(object, "d", ABSENT),
    column_labels=Entry("float|int", "d", ABSENT, "_column_labels_"),
    used_columns=Entry("int", "u", ABSENT, "_used_columns_"),
    source=_optional(_record(Source, "_source_", _SOURCE)),
)

_KERNEL = _group(kernel=kernels._Kernel, centre="c")
_BASIS = _group(_KERNEL, landmarks="L d?", weights="L a", offset="a", mean="L", mean_norm=Real)
_EXPANSION = _record(Projection, "_model_", _BASIS)
_ESTIMATE = Entry(Real, default=lambda report: report["residual"])
_REPORT = _group(
    route=str, residual=Real, passes=Real, rank=_optional(Integral), estimate=_ESTIMATE
)
_SOLVED = _group(gamma_=_optional(Real), report=_record(SolveReport, "solve_report_", _REPORT))
_SIZES = _group(n_components_=Entry(Integral, "a"), n_samples_=Entry(Real, "n"))
_COMPONENTS = _group(_ALL, _SOLVED, _SIZES, expansion=_EXPANSION)

KERNEL_PCA = _group(
    _COMPONENTS,
    eigenvalues_="a",
    eigenvectors_=_optional(Entry("float", "n a"), bulky=True),
    explained_variance_="a",
    explained_variance_ratio_="a",
    n_iter_=Integral,
)
KERNEL_RDA = _group(
    _ALL,
    _SIZES,
    expansion=_EXPANSION,
    eigenvalues_="a",
    explained_variance_="a",
    explained_variance_ratio_="a",
    r2_=Real,
    terms_=Entry(object, "t"),
    gamma_=_optional(Real),
)
_LEVERAGE = _record(Leverage, "_leverage_", _KERNEL, landmarks="L w", whitener="L L")
_MAHALANOBIS = _record(Mahalanobis, "_mahalanobis_", mean="w", whitener="w w", dimensions=Real)
_NO_LIMIT = Entry(Real, default=None)
DETECTOR = _group(
    _ALL,
    _SIZES,
    gamma_=_optional(Real),
    report=_SOLVED["report"]._replace(default=None),
    expansion=_optional(_record(Projection, "_model_", _BASIS, landmarks="L w?")),
    spread=Entry(Real, "", ABSENT, "_spread_"),
    variances=Entry("float", "a", ABSENT, "_variances_"),
    empty_is_novel=Entry(bool, "", False, "_empty_is_novel_"),
    leverage=_optional(_LEVERAGE),
    mahalanobis=_optional(_MAHALANOBIS),
    wide=_optional(_record(WideMahalanobis, "_mahalanobis_", mean="w", scales="w", axes="w m")),
    lags=Entry(Integral, "p", 0, "_lags_"),
    powers=Entry(dict, "", ABSENT, "_powers_"),
    run_length_=_optional(Integral),
    offset_=Real,
    error_limit_=Entry(Real, default=lambda model: -model["offset_"]),
    t2_limit_=_NO_LIMIT,
    leverage_limit_=_NO_LIMIT,
    mahalanobis_limit_=_NO_LIMIT,
)

_CLASSES = _group(_ALL, classes_=Entry(object, "C"), priors_="C")
_LABELS = _group(labels=Entry("int", "m"), weights="m")
_AXES = _group(n_components_=Entry(Integral, "k"), explained_variance_ratio_="k")
_SETTINGS = _group(
    shrinkage=Real,
    target=str,
    ridge=Real,
    priors="C?",
    pooling=_optional(Real),
    solver=str,
    n_components=_optional(Integral),
    centered=_optional(bool),
)


def _class_rows_from_weights(model: dict[str, Any]) -> Any:
    """Estimate the rows of each class in a model of format 1, which kept only their weights."""
    if "_statistics_" not in model:
        return ABSENT
    return np.ceil(model["_statistics_"].counts[: len(model["classes_"])])


def _classifier(w: str, g: str) -> Schema:
    """Return the entries of a classifier of `w` features, which keeps `g` scatter matrices."""
    means = _group(counts="S", origins=f"S {w}", offsets=f"S {w}")
    moments = _group(means, scatter=f"{g} {w} {w}", third=f"S q {w}?", fourth="q q?")
    factors = _group(means, factors=f"f {w}", labels=Entry("int", "f", ABSENT), powers="f q?")
    return _group(
        _CLASSES,
        shrinkage_=Real,
        cv_shrinkages_="s?",
        cv_scores_="s?",
        settings=_record(Settings, "_settings_", _SETTINGS),
        declared=Entry(bool, "", ABSENT, "_declared_"),
        waiting=Entry(str, "", ABSENT, "_waiting_"),
        class_rows=Entry("float|int", "C", _class_rows_from_weights, "_class_rows_"),
        moments=_optional(_record(ClassMoments, "_statistics_", moments), bulky=True),
        factored=_optional(_record(FactoredMoments, "_statistics_", factors), bulky=True),
        rows=_optional(
            _record(KeptRows, "_statistics_", _LABELS, rows=f"m {w}", counts="S"), bulky=True
        ),
    )


def _affine(w: str, outputs: str, attribute: str = "") -> Entry:
    return _record(Affine, attribute, origin=f"{w}?", weights=f"{w} {outputs}", bias=outputs)


def _linear(w: str) -> Schema:
    """Return the entries of a `LinearModel` of `w` features, whose names have no prefix."""
    maps = _group(scores=_affine(w, "C"), common=_affine(w, "1"), axes=_affine(w, "a"))
    return {"": _record(LinearModel, "_model_", maps, centroids="C a", shares="a", deviations=w)}


_LINEAR = _group(_linear("d"), means_="C d", coef_="C d", intercept_="C")
LDA = _group(_classifier("d", "g"), _LINEAR, _AXES, xbar_="d", scalings_="d k")

_PIVOTS = _record(NystromFeatures, "_pivots_", _KERNEL, landmarks="L d", mix="r L", origin="r")
_CALIBRATION = _record(Calibration, of_values="C", bias="C", of_slopes=Real, of_thresholds=Real)
_RECIPE = _group(counts="C", ridge=Real, calibration=_CALIBRATION, landmarks_by_class=bool)
KERNEL_DISCRIMINANT = _group(
    _classifier("r", "g"),
    _linear("a"),
    _AXES,
    _SOLVED,
    expansion=_record(Projection, "_axes_", _BASIS),
    nystrom=_optional(_PIVOTS, bulky=True),
    recipe=_optional(_record(Recipe, "_recipe_", _RECIPE)),
    mean_landmarks=Entry(Integral, "", ABSENT, "_mean_landmarks_"),
    held_out_score_=_optional(Real),
)

_SPAN_MEANS = _group(counts="C", origins="C d", offsets="C d")
_SPAN = _optional(
    _record(CentredRows, "", _LABELS, _SPAN_MEANS, rows="m d", rotated=_optional(bool))
)
_ROOT = _group(scale="d", rank=Integral, log_det=Real, vectors="m #", gains="#", outside=Real)
_ROOTS = Entry(list, "C", parts={"#": Entry(SpanRoot, "d #", parts=_group(_ROOT, span=_SPAN))})
_WHITENER = {"": _record(Whitener, "whitener", span=_SPAN, roots=_ROOTS)}
_QUADRATIC = {"": _record(QuadraticModel, "_model_", _WHITENER, origin="d", means="C d", bias="C")}
QDA = _group(_classifier("d", "S"), _QUADRATIC, means_="C d")

# These are only pickled, and a pickle's shapes are not checked: its owner may have changed them.
_COMPAT = _group(_CLASSES, means_="C d", dtype=Entry(np.dtype, attribute="_dtype_"))
_ROW_WEIGHTS = Entry("float|int", "m", attribute="row_weights")
_COVARIANCE = _record(
    SpanCovariance, "_covariance_", span=_SPAN, loads=_ROW_WEIGHTS, own="d", added="d"
)
COMPAT_KERNEL_PCA = _group(
    _ALL,
    eigenvalues_="k",
    eigenvectors_="n k",
    X_fit_="n d",
    gamma_=Real,
    expansion=_EXPANSION,
    X_transformed_fit_="n k?",
    dual_coef_="n d?",
)
COMPAT_LDA = _group(
    _COMPAT,
    _linear("d"),
    coef_="e d",
    intercept_="e",
    covariance_="d d?",
    xbar_="d?",
    scalings_="d r?",
    explained_variance_ratio_="k?",
    covariance=_optional(_COVARIANCE),
    projection=_optional(_affine("d", "p", "_projection_")),
    n_axes=Entry(Integral, attribute="_n_axes_"),
)
COMPAT_QDA = _group(
    _COMPAT, _QUADRATIC, scalings_=object, rotations_=object, covariance_=_optional(object)
)


def is_fitted_name(name: str) -> bool:
    """Tell whether an attribute holds something that a fit learned, by scikit-learn's rule."""
    return name.endswith("_") and not name.endswith("__")


def entries_of(schema: Schema, learned: Mapping[str, Any]) -> dict[str, Any]:
    """Return fitted attributes as entries. One that the schema does not know keeps its name."""
    known = {entry.attribute for entry in schema.values()}
    entries = {name: value for name, _, value in walk(schema, learned) if value is not ABSENT}
    return {name: value for name, value in learned.items() if name not in known} | entries


def attributes_of(schema: Schema, entries: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `entries_of`."""
    public = {name: value for name, value in entries.items() if is_fitted_name(name)}
    return public | build(schema, entries)


def _implied_sizes(entries: Mapping[str, Any], sizes: Mapping[str, int]) -> dict[str, int]:
    """Return the sizes that follow from the others. docs/model-file.md explains the symbols."""
    implied = {"S": max(sizes.get("C", 0), 2)}
    has_fourth_moments = "q" in sizes
    implied["g"] = implied["S"] if has_fourth_moments else 1
    implied["w"] = sizes["d"] * (sizes.get("p", 0) + 1)
    if (kernel := entries.get("expansion/kernel", entries.get("leverage/kernel"))) is not None:
        implied["c"] = kernel._centre_length(implied["w"])
    if entries.get("expansion/landmarks") is not None:  # there are at most n of them
        implied["n"] = max(sizes.get("n", 0), sizes["L"])
    return implied


def _ranks_of_roots(entries: Mapping[str, Any]) -> set[int]:
    """Return the ranks of a QDA's matrices. A constant feature may add a column of 0 to some."""
    roots = (value for name, value in entries.items() if re.fullmatch(r"roots/\d+", name))
    return {root.any(axis=0).sum() for root in roots}


_MODELS_OF_LIMIT = {
    "error_limit_": {"spread"},
    "t2_limit_": {"variances"},
    "spread": {"expansion/kernel"},
    "leverage_limit_": {"leverage/kernel"},
    "mahalanobis_limit_": {"mahalanobis/mean", "wide/mean"},
}
"""For some of a detector's entries, the others of which one must be there too."""


def _lacks_a_watched_model(entries: Mapping[str, Any]) -> bool:
    """Tell whether a detector has a limit on a statistic that it cannot work out."""
    present = {name for name, value in entries.items() if value is not None}
    return any(
        name in present and not needed & present for name, needed in _MODELS_OF_LIMIT.items()
    )


def checked_sizes(schema: Schema, learned: Mapping[str, Any], stated: Mapping[str, int]) -> Any:
    """Return the size of each symbol, or raise ValueError if shapes or `stated` sizes disagree."""
    sizes = {"1": 1, **stated}
    if "_used_columns_" in learned:  # the other entries are as wide as the narrowed table
        learned = {**learned, "n_features_in_": len(learned["_used_columns_"]) + SPARE_COLUMNS}
    entries = entries_of(schema, learned)
    measure(schema, learned, sizes, whole="waiting" not in entries)
    implied = _implied_sizes(entries, sizes)
    disagree = any(sizes.get(symbol, size) != size for symbol, size in implied.items())
    if disagree or len(_ranks_of_roots(entries)) > 1 or _lacks_a_watched_model(entries):
        raise ValueError("the sizes of its entries contradict each other")
    return sizes

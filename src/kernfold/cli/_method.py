"""A paragraph on the method, for a paper, from the facts that the report holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import __version__, kernels
from .._estimators.kernel_arguments import is_precomputed
from ._describe import STATISTICS, limits_of, notes_of
from ._options import counted

Facts = dict[str, Any]

_METHODS = {
    "KernelPCA": "Kernel principal component analysis (Schölkopf, Smola and Müller, 1998)",
    "KernelPCADetector": "Novelty detection by kernel PCA (Hoffmann, 2007)",
    "LinearDiscriminantAnalysis": "Linear discriminant analysis (Fisher, 1936; Rao, 1948)",
    "QuadraticDiscriminantAnalysis": "Quadratic discriminant analysis",
    "KernelDiscriminantAnalysis": "Kernel discriminant analysis (Baudat and Anouar, 2000)",
}
_KERNELS = {
    "rbf": "Gaussian, exp(−γ‖x − y‖²)",
    "laplacian": "Laplacian, exp(−γ‖x − y‖₁)",
    "linear": "linear, x·y",
    "cosine": "the cosine of the angle between two rows",
    "poly": "polynomial, (γ x·y + {coef0:g}) to the power {degree}",
    "sigmoid": "sigmoid, tanh(γ x·y + {coef0:g})",
    "matern": "Matérn's, of smoothness ν = {nu:g} and length scale 1/√(2γ)",
    "tanimoto": "Tanimoto's, x·y / (‖x‖² + ‖y‖² − x·y)",
    "chi2": "chi-squared, exp(−γ Σ (xᵢ − yᵢ)² / (xᵢ + yᵢ))",
}
_GAMMA_RULES = {
    "scale": "one over the number of features times the variance of all cells",
    "auto": "one over the number of features",
    "1 / mean distance": "one over the mean chi-squared distance between rows",
    "search": "the best of a grid",
}


def _data(model: Any, facts: Facts) -> Iterator[str]:
    method, notes = _METHODS[facts["model"]], notes_of(model)
    data = counted(model.n_features_in_, "feature")
    if isinstance(kernel := getattr(model, "kernel", None), kernels.Distance):
        method = "Principal coordinates analysis (Gower, 1966)"
        data = f"their {kernel.metric} distances over {data}"
        data = "their distances, as given" if kernel.metric == "precomputed" else data
    if "rows_scored" in facts:
        rows = counted(facts["rows_scored"], "row")
        yield f"{method}, fitted earlier, was applied to {rows} and {data}."
    else:
        groups = f", in {counted(len(facts['classes']), 'class')}" if "classes" in facts else ""
        yield f"{method} was fitted to {counted(facts['rows_fitted'], 'row')} and {data}{groups}."
    gaps = {"a feature": facts["rows_incomplete"], "the class": facts.get("rows_without_label")}
    if lost := [f"{counted(n, 'row')} that lacked {what}" for what, n in gaps.items() if n]:
        yield f"It left out {' and '.join(lost)}."
    if cells := facts.get("cells_filled"):
        yield f"The training rows' {facts['impute']} filled {counted(cells, 'missing value')}."
    if notes.get("levels"):
        yield "Categories were coded as indicators of 0 and 1."
    if hasattr(model, "_source_") and not is_precomputed(kernel):
        scaling = "standardised to mean 0 and variance 1"
        yield f"The features were {'not scaled' if model._source_.shift is None else scaling}."


def _kernel(model: Any, facts: Facts) -> Iterator[str]:
    kernel, solved = model.kernel, model.solve_report_
    name = "matern" if isinstance(kernel, kernels.Matern) else str(kernel)
    if not isinstance(kernel, kernels.Distance):
        settings = {"nu": getattr(kernel, "nu", 1.5), "degree": model.degree, "coef0": model.coef0}
        text = _KERNELS[name].format(**settings) if name in _KERNELS else name
        if "γ" in text:
            rule = _GAMMA_RULES.get(notes_of(model).get("gamma_rule", ""))
            if search := facts.get("gamma_search"):
                rule = f"the best of {len(search['gammas'])} values by {search['criterion']}"
            text += f", with γ = {model.gamma_:.4g}" + f" ({rule})" * bool(rule)
        yield f"The kernel was {text}."
    if hasattr(model, "classes_"):
        yield (
            f"Its feature space was spanned by {counted(solved.rank, 'row')}, chosen by pivoted "
            f"Cholesky factorisation, which missed {solved.residual:.1e} of its variance."
        )
    elif solved.estimate < solved.residual:
        yield (
            f"The kernel matrix was approximated from {counted(solved.rank or 0, 'row')}, with a "
            f"relative error measured as {solved.estimate:.1e} and proved to be at most "
            f"{solved.residual:.1e}."
        )
    else:
        yield f"The eigenvectors' relative residual was at most {solved.residual:.1e}."


def _discriminant(model: Any, facts: Facts) -> Iterator[str]:
    priors = "the classes' shares of the rows" if model.priors is None else "set in advance"
    yield f"The priors were {'equal' if np.ptp(model.priors_) < 1e-12 else priors}."
    if weight := getattr(model, "pooling", 0):
        yield f"Each class's covariance was blended with the pooled one, of weight {weight:g}."
    if model.shrinkage:
        diagonal = getattr(model, "shrinkage_target", None) == "diagonal"
        target = "its diagonal" if diagonal else "a multiple of the identity"
        rules = {"auto": ", by Ledoit and Wolf's rule (2004)", "cv": ", chosen by cross-validation"}
        yield (
            f"The covariance was shrunk towards {target} with weight "
            f"{np.mean(model.shrinkage_):.3g}{rules.get(model.shrinkage, '')}."
        )
    if (test := facts.get("summary")) and test["p"] is not None:
        yield (
            "The classes' means were compared by Wilks' lambda with Rao's F, and the axes were "
            "tested by Bartlett's chi-squared."
        )
    if facts.get("box_m"):
        yield "The classes' covariances were compared by Box's M."
    if "accuracy" in facts:
        rows = counted(facts["rows_tested"], "row")
        yield f"The accuracy was {facts['accuracy']:.1%} on {rows} {facts['validation']}."
        if "gamma_search" in facts:
            yield "The search for γ had seen those rows, which can raise the figure a little."


def paragraph(model: Any, facts: Facts) -> str:
    """Describe an analysis in the past tense."""
    sentences = list(_data(model, facts))
    if hasattr(model, "kernel"):
        sentences += _kernel(model, facts)
    if hasattr(model, "classes_"):
        sentences += _discriminant(model, facts)
    elif hasattr(model, "false_alarm_rate"):
        watched = " or ".join(STATISTICS[name] for name in limits_of(model))
        sentences.append(
            f"A row was novel if {watched} passed a limit, which rows left out of the fit had set "
            f"for a false alarm rate of {model.false_alarm_rate:g}."
        )
    elif np.isfinite(share := np.sum(facts.get("explained_variance_ratio", np.nan))):
        kept = counted(model.n_components_, "component")
        space = "" if model.kernel == "linear" or "distance" in facts else " in feature space"
        sentences.append(f"Keeping {kept} explained {share:.1%} of the variance{space}.")
    return " ".join([*sentences, f"The analysis used kernfold {__version__}."])

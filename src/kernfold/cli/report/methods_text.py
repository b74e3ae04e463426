"""A paragraph on the method, for a paper, from the facts that the report holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ... import __version__, kernels
from ..._estimators.catalogue import method_of
from ..._estimators.validation.kernel_arguments import description_of, is_precomputed
from ..._methods.detector.leverage import RIDGE
from ..kernel_facts import lacks_gamma
from ..models import (
    FROM_SPACING,
    FROM_SPREAD,
    STATISTICS,
    gamma_rule,
    is_relative,
    landmark_count,
    notes_of,
    tuned_arguments,
)
from ..words import counted
from . import ordination

_GAMMA_RULES = {
    "scale": "one over the product of the number of features and the variance of all cells",
    "auto": "one over the number of features",
    # No fit takes this rule, but model files may name it.
    "1 / mean distance": "one over the mean chi-squared distance between rows",
    "search": "the best of a grid",
    FROM_SPACING: "for a width between the rows' spread and the distance of a fifth neighbour",
}


def _what_was_analysed(model: Any) -> str:
    """Name what the model took of each row."""
    kernel = getattr(model, "kernel", None)
    features = counted(model.n_features_in_, "feature")
    if isinstance(kernel, kernels.Distance):
        if is_precomputed(kernel):
            return "their distances, as given"
        added = f", with a pseudocount of {kernel.pseudocount:g}" if kernel.pseudocount else ""
        if description_of(kernel).for_bits and description_of(kernel).for_counts:
            added = ", by presence and absence"
        return f"their {kernel._title} distances over {features}{added}"
    return "their kernel values, as given" if is_precomputed(kernel) else features


def _data(model: Any, facts: dict[str, Any]) -> Iterator[str]:
    method = method_of(model).cited_as
    data = _what_was_analysed(model)
    if "normal" in facts:  # One command fitted a detector to one table, and judged another.
        fitted = counted(facts["normal"]["rows_fitted"], "normal row")
        rows = counted(facts["rows_scored"], "new row")
        yield f"{method} was fitted to {fitted} and {data}, and applied to {rows}."
    elif "rows_scored" in facts:
        rows = counted(facts["rows_scored"], "row")
        yield f"{method}, fitted earlier, was applied to {rows} and {data}."
    else:
        groups = f", in {counted(len(facts['classes']), 'class')}" if "classes" in facts else ""
        rows = counted(model.n_samples_ if "terms" in facts else facts["rows_fitted"], "row")
        yield f"{method} was fitted to {rows} and {data}{groups}."
    gaps = {"a feature": facts["rows_incomplete"], "the class": facts.get("rows_without_label")}
    if lost := [f"{counted(n, 'row')} that lacked {what}" for what, n in gaps.items() if n]:
        yield f"It left out {' and '.join(lost)}."
    if cells := facts.get("cells_filled"):
        yield f"The training rows' {facts['impute']} filled {counted(cells, 'missing value')}."
    if notes_of(model).get("levels"):
        yield "Categories were coded as indicators of 0 and 1."
    if is_relative(model):
        yield "Each row was divided by its total."
    if hasattr(model, "_source_") and not is_precomputed(getattr(model, "kernel", None)):
        if model._source_.shift is None:
            yield "The features were not scaled."
        else:
            yield "The features were standardised to mean 0 and variance 1."


def _rule_of_gamma(model: Any, facts: dict[str, Any]) -> str | None:
    if search := facts.get("gamma_search"):
        return f"the best of {len(search['gammas'])} values by {search['criterion']}"
    if "gamma" in tuned_arguments(model):
        return "chosen by the log-loss of rows left out"
    rule = gamma_rule(model)
    if rule == FROM_SPREAD:
        return f"one over {description_of(model.kernel).spread}"
    return _GAMMA_RULES.get(rule or "")


def _formula(model: Any, facts: dict[str, Any]) -> str:
    """Write out a kernel that the command line can choose. Any other is given as its repr."""
    kernel = model.kernel
    description = description_of(kernel)
    if not (description.formula and isinstance(kernel, str | kernels.Matern)):
        return str(kernel)
    nu = getattr(kernel, "nu", kernels.Matern.nu)
    numbers = {
        name: getattr(model, name, getattr(kernels.Polynomial, name))
        for name in ("degree", "coef0")
    }
    text = description.formula.format(nu=nu, **numbers)
    if not lacks_gamma(kernel):
        text += f", with γ = {model.gamma_:.4g}"
        if rule := _rule_of_gamma(model, facts):
            text += f" ({rule})"
    return text


def _landmarks(model: Any) -> str:
    """Say what the landmarks of an approximate fit are, as far as the model's notes tell."""
    count = landmark_count(model)
    moved = notes_of(model).get("landmarks_moved")
    if moved is None:
        return counted(count, "landmark")
    if not moved:
        return counted(count, "training row")
    if moved >= count:
        return f"{counted(count, 'landmark')}, the centres after two steps of k-means"
    return f"{counted(count, 'landmark')}, partly training rows and partly centres of k-means"


def _kernel(model: Any, facts: dict[str, Any]) -> Iterator[str]:
    if not isinstance(model.kernel, kernels.Distance):
        yield f"The kernel was {_formula(model, facts)}."
    if hasattr(model, "_leverage_"):
        count = len(model._leverage_.whitener)
        basis = "all the rows" if count == model.n_samples_ else counted(count, "landmark")
        yield f"The leverage was taken against {basis}, with a ridge of {RIDGE:g}."
        return
    if not hasattr(model, "solve_report_"):  # Constrained axes need no iteration.
        return
    solved = model.solve_report_
    if method_of(model).classifies:
        landmarks = _landmarks(model)
        if hasattr(model, "_recipe_") and model._recipe_.landmarks_by_class:
            landmarks += ", placed within each class and most densely where an earlier fit erred"
        elif notes_of(model).get("landmarks_moved") == 0:
            landmarks += ", chosen by randomly pivoted Cholesky factorisation"
        yield f"Its feature space was approximated by the span of {landmarks}."
        yield f"That missed a share of {solved.residual:.1e} of the variance."
        if hasattr(model, "held_out_score_"):
            yield "The probabilities were calibrated on rows left out of the fit."
        return
    if solved.rank and getattr(model, "rank", None) is not None:
        yield f"The kernel matrix was approximated by Nyström's method from {_landmarks(model)}."
    bound = f"at most {solved.residual:.1e}"
    if solved.estimate < solved.residual:
        bound = f"estimated from a sample of rows as {solved.estimate:.1e}, and was {bound}"
    yield f"The eigenvectors' residual, relative to the largest eigenvalue, was {bound}."


def _accuracy(facts: dict[str, Any]) -> Iterator[str]:
    rows = counted(facts["rows_tested"], "row")
    yield f"The accuracy was {facts['accuracy']:.1%} on {rows} {facts['validation']}."
    if "accuracy_interval" in facts:
        low, high = facts["accuracy_interval"]
        yield f"Its 95% interval, by Wilson's method, was {low:.1%} to {high:.1%}."
    if copies := facts.get("copies"):
        yield (
            f"The features of {counted(copies, 'row')} repeated those of another, and no such row "
            "was tested by a fit that had seen the other."
        )
    if facts.get("closed_form"):
        yield (
            "Single rows were left out in closed form, with the priors and any shrinkage, "
            "standardisation and kernel of the whole fit."
        )
    if "chosen" in facts and facts.get("closed_form"):
        yield "The tuning had seen those rows, which can raise the figure."
    elif "chosen" in facts:
        yield "Each of those fits was tuned anew, without the rows that tested it."


def _discriminant(model: Any, facts: dict[str, Any]) -> Iterator[str]:
    priors = "the classes' shares of the rows" if model.priors is None else "set in advance"
    yield f"The priors were {'equal' if np.ptp(model.priors_) < 1e-12 else priors}."
    if weight := getattr(model, "pooling", 0):
        yield f"Each class's covariance was blended with the pooled one, of weight {weight:g}."
    if model.shrinkage:
        diagonal = getattr(model, "shrinkage_target", None) == "diagonal"
        target = "its diagonal" if diagonal else "a multiple of the identity"
        rules = {"auto": ", by Ledoit and Wolf's rule (2004)", "cv": ", chosen by cross-validation"}
        rule = rules.get(model.shrinkage, "")
        if rule and not (diagonal or method_of(model).has_kernel):
            rule += ", and lowered if that would swamp features in small units"
        whose = "The" if method_of(model).has_axes else "Each class's"
        yield (
            f"{whose} covariance was shrunk towards {target} with weight "
            f"{np.mean(model.shrinkage_):.3g}{rule}."
        )
    if "summary" in facts and facts["summary"]["p"] is not None:
        yield (
            "The classes' means were compared by Wilks' lambda with Rao's F, and the axes were "
            "tested by Bartlett's chi-squared."
        )
    if facts.get("box_m"):
        yield "The classes' covariances were compared by Box's M."
    if "accuracy" in facts:
        yield from _accuracy(facts)


def _detector(model: Any, facts: dict[str, Any]) -> Iterator[str]:
    if model._lags_:
        yield f"Each row was joined with the {counted(model._lags_, 'row')} before it."
    watched = " or ".join(STATISTICS[name] for name in model._limits())
    run = getattr(model, "run_length_", 1)
    left_out = f"runs of {run:,} consecutive rows" if run > 1 else "rows"
    yield (
        f"A row was novel if {watched} passed a limit, which {left_out} left out of the fit had "
        f"set for a false alarm rate of {model.false_alarm_rate:g}."
    )
    if facts.get("judged_by") == "left out":
        yield "Each row was judged by fits without it, and that share of the rows was flagged."
    if "alarms" in facts:
        yield f"{counted(facts['alarms'], 'row')} raised an alarm."


def _variance_explained(model: Any, facts: dict[str, Any]) -> Iterator[str]:
    share = np.sum(facts.get("explained_variance_ratio", np.nan))
    if np.isfinite(share):
        kept = counted(model.n_components_, "component")
        space = "" if model.kernel == "linear" or "distance" in facts else " in feature space"
        yield f"Keeping {kept} explained {share:.1%} of the variance{space}."


def paragraph(model: Any, facts: dict[str, Any]) -> str:
    """Describe an analysis in the past tense."""
    sentences = list(_data(model, facts))
    if method_of(model).has_kernel:
        sentences += _kernel(model, facts)
    if method_of(model).classifies:
        sentences += _discriminant(model, facts)
    elif method_of(model).detects_novelty:
        sentences += _detector(model, facts)
    else:
        sentences += _variance_explained(model, facts)
        sentences += ordination.sentences(model, facts)
    return " ".join([*sentences, f"The analysis used kernfold {__version__}."])

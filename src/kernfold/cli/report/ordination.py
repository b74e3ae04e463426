"""What the report and its paragraph of method say of an ordination's tests and constraints."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._estimators.catalogue import method_of
from ..._estimators.functions.explanation import Explanation
from ..._estimators.functions.permutation_tests import (
    ORDERS,
    DispersionTest,
    Permanova,
    permutations_in_words,
)
from ..._estimators.printing import p_is
from ..._methods.ordination.negative import NegativeEigenvalues
from ..models import notes_of
from ..words import counted, listed
from .report import Report
from .table import Column, ReportTable, columns_of

_LEVEL = 0.05
"""At a lower p, the report says that a difference in spread may show in the PERMANOVA."""


def negative_of(model: Any) -> NegativeEigenvalues | None:
    """Return what the fit of a model measured of its negative eigenvalues, if it found any."""
    found = notes_of(model).get("negative_eigenvalues")
    return NegativeEigenvalues(**found) if found and found["number"] else None


def describe_negative(model: Any, report: Report) -> None:
    """Say how large the negative eigenvalues are."""
    report.record(negative_eigenvalues=notes_of(model).get("negative_eigenvalues"))
    if found := negative_of(model):
        report.say("not Euclidean", found.in_words())


def describe_constraints(model: Any, report: Report) -> None:
    """Report the terms of a redundancy analysis, and how much they explain."""
    report.record(terms=model.terms_, r2=model.r2_)
    report.name_all("constrained by", list(model.terms_))
    report.say("they explain", f"{model.r2_:.1%} of the sum of squares")


def constraints(model: Any, found: Explanation, report: Report) -> None:
    """Report how the variables of the terms go with the axes."""
    report.record(constraints={"names": found.features, "correlations": found.correlations})
    axes = method_of(model).axis_names(len(found.components))
    note = "each covariate's or level's correlation with the scores"
    columns = columns_of(axes, found.correlations, "z.3f")
    names = found.features
    report.table(ReportTable("Constraints", note, "variable", names, columns, found._ranking()))


def _source(test: dict[str, Any], strata: str | None) -> str:
    within = f" within the levels of {strata}" if strata else ""
    return permutations_in_words(test["permutations"], test["exact"]) + within


def permanova(found: Permanova, factors: list[str], strata: str | None, report: Report) -> None:
    """Report the table of a PERMANOVA."""
    report.record(permanova=vars(found), strata=strata)
    report.heading("PERMANOVA", "Tests")
    report.say("samples", f"{found.total_df + 1:,}")
    report.name_all("factors", factors or ["none"])
    report.say("p-values", f"from {_source(vars(found), strata)}")
    if aliased := list(found.terms[found.df == 0]):
        report.say("aliased", f"{listed(aliased)}, which the other terms leave nothing to explain")
    squares = np.r_[found.sum_of_squares, found.residual_sum_of_squares, found.total_sum_of_squares]
    columns = [
        Column("df", [*found.df, found.residual_df, found.total_df], ","),
        Column("sum of squares", squares, ".6g"),
        Column("R2", squares / found.total_sum_of_squares, "z.4f"),
        Column("F", [*found.f, None, None], lambda f: "" if f is None else f"{f:.5g}"),
        Column("p", [*found.p, None, None], lambda p: "" if p is None else f"{p:.3g}"),
    ]
    note = f"each is tested {ORDERS[found.by]}"
    names = [*found.terms, "Residual", "Total"]
    report.table(ReportTable("Terms", note, "term", names, columns, whole=True))


def dispersions(tests: dict[str, DispersionTest | str], report: Report) -> None:
    """Report the test of each factor's spread, or why there is none."""
    done = {name: test for name, test in tests.items() if isinstance(test, DispersionTest)}
    report.record(dispersion={name: vars(done[name]) if name in done else None for name in tests})
    if tests:
        report.heading("Dispersion", "Dispersion")
    for name, test in tests.items():
        if isinstance(test, str):
            report.say("not tested", f"{name}. {test}")
            continue
        text = f"{name}: F({test.df1}, {test.df2}) = {test.f:.5g}, {p_is(test.p)}"
        report.say("equal spread", text)
        if test.p < _LEVEL:
            report.say("", "the spreads differ, which alone can make a PERMANOVA significant")
        if test.n_negative:
            report.say("", f"{counted(test.n_negative, 'negative squared distance')} taken as 0")
    for name, test in done.items():
        columns = [Column("mean distance", test.mean_distances, ".5g")]
        note = "the samples' distances from their group's centroid"
        report.table(ReportTable(f"Spread by {name}", note, "group", test.groups, columns))


def sentences(model: Any, facts: dict[str, Any]) -> Iterator[str]:
    """Describe the constraints, the negative eigenvalues and the tests, in the past tense."""
    if hasattr(model, "terms_"):
        terms = ", ".join(model.terms_)
        yield f"The axes were constrained by {terms}, which together explained {model.r2_:.1%}."
    if negative := negative_of(model):
        yield (
            "Shares were taken of the sum of all eigenvalues, with no correction for those below "
            f"0: {negative.in_words()}."
        )
    if not (test := facts.get("permanova")):
        return
    order = {"terms": "in the order given", "margin": "each after all the others"}[test["by"]]
    yield (
        f"The terms were tested on {counted(test['total_df'] + 1, 'sample')} by PERMANOVA "
        f"(Anderson, 2001), {order}, with {_source(test, facts['strata'])}."
    )
    rows = zip(*(test[field] for field in ("terms", "df", "f", "r2", "p")), strict=True)
    for term, df, f, r2, p in rows:
        if df:
            statistic = f"pseudo-F({df}, {test['residual_df']}) = {f:.3g}"
            is_fixed = term in facts["fixed_within_strata"]
            verdict = "with no test, as it did not vary within the strata" if is_fixed else p_is(p)
            yield f"For {term}, {statistic}, R² = {r2:.3f}, {verdict}."
    spreads = [
        f"for {name}, F({each['df1']}, {each['df2']}) = {each['f']:.3g}, {p_is(each['p'])}"
        for name, each in facts["dispersion"].items()
        if each
    ]
    if spreads:
        yield (
            "The groups' dispersions were compared by a permutation test of the distances to "
            f"their centroids (Anderson, 2006): {'; '.join(spreads)}."
        )

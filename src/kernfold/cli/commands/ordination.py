"""The steps that `kernfold kpca` adds for --constrain and --test."""

import itertools
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._engines import rows_of
from ..._estimators.functions.explanation import Explanation, explain
from ..._estimators.functions.permutation_tests import DispersionTest, dispersion_test, permanova
from ..._estimators.kernel_pca import KernelPCA
from ..._estimators.rda import KernelRDA
from ..._estimators.validation import kernel_arguments
from ..._methods.ordination.negative import has_negative_eigenvalues, negative_eigenvalues
from ..._methods.ordination.permutations import is_fixed_within
from ..._runtime import progress
from ...errors import InvalidInputError
from ..errors import UsageError
from ..options.arguments import given
from ..options.ordination import DesignOptions
from ..prepare.design import Sample, TableDesign
from ..prepare.training import Training
from ..report import ordination
from ..workspace import Workspace


def kernel_settings(unfitted: KernelPCA, training: Training) -> dict[str, Any]:
    """Return a kernel PCA's kernel, memory limit and threads, for the tests and for `KernelRDA`."""
    kernel = unfitted.kernel
    if isinstance(kernel, str):
        numbers = (unfitted.gamma, unfitted.degree, unfitted.coef0)
        kernel = kernel_arguments.kernel_of(kernel, *numbers, rows_of(training.X), None)
    return {"kernel": kernel, "memory_limit": unfitted.memory_limit, "n_jobs": unfitted.n_jobs}


def _rows_of(sample: Sample, training: Training) -> Array:
    if sample.kept.all():
        return training.X
    if kernel_arguments.is_precomputed(training.features.kernel):
        return training.X[np.ix_(sample.kept, sample.kept)]
    return training.X[sample.kept]


def fit_constrained(
    work: Workspace, training: Training, design: TableDesign, count: Any, settings: dict[str, Any]
) -> tuple[KernelRDA, Explanation]:
    """Fit the constrained axes, and correlate the variables of the terms with them."""
    names = itertools.chain(*design.constrain.values())
    sample = design.sample(names, training.rows, "--constrain", work.report)
    if kernel_arguments.is_precomputed(settings["kernel"]) and not sample.kept.all():
        raise UsageError(
            "With a table of distances, --constrain needs a value of each term for every sample. "
            "Fill the gaps in, or delete those samples' rows and columns."
        )
    X = work.send(_rows_of(sample, training))
    model = KernelRDA(count, terms=list(design.constrain), **settings).fit(X, sample.columns())
    work.job.outputs.plot_options.check_axes(model.n_components_, "Add a term to --constrain.")
    return model, explain(model, X, variables=sample.columns())


def note_negative_eigenvalues(training: Training, settings: dict[str, Any]) -> None:
    """Measure the negative eigenvalues, if the distance may have any, for the model's notes."""
    if has_negative_eigenvalues(settings["kernel"]):
        limit = kernel_arguments.memory_limit(settings["memory_limit"])
        found = negative_eigenvalues(rows_of(training.X), settings["kernel"], limit)
        training.source.notes["negative_eigenvalues"] = found._asdict()


def _is_fixed(design: TableDesign, sample: Sample, names: list[str]) -> bool:
    """Tell whether no permutation within the strata can change some columns."""
    if design.strata is None:
        return False
    strata = sample.variables[design.strata].values
    return is_fixed_within(strata, [sample.variables[name].values for name in names])


def run_tests(
    work: Workspace,
    training: Training,
    design: TableDesign,
    options: DesignOptions,
    settings: dict[str, Any],
) -> None:
    """Report the PERMANOVA of the terms, and the test of each factor's dispersion."""
    names = list(dict.fromkeys(itertools.chain(*design.test.values())))
    needed = names if design.strata is None else [*names, design.strata]
    sample = design.sample(needed, training.rows, "--test", work.report)
    X = work.send(_rows_of(sample, training))
    settings = settings | given(permutations=options.permutations)
    if design.strata is not None:
        settings["strata"] = sample.column(design.strata)
    factors = [name for name in names if sample.variables[name].levels is not None]

    terms = list(design.test)
    found = permanova(X, sample.columns(), terms=terms, **given(by=options.by), **settings)
    fixed = [
        term for term, its_names in design.test.items() if _is_fixed(design, sample, its_names)
    ]
    ordination.permanova(found, factors, design.strata, work.report)
    work.report.record(fixed_within_strata=fixed)
    progress.title("Dispersion")
    spreads: dict[str, DispersionTest | str] = {}
    for name in factors:
        if _is_fixed(design, sample, [name]):
            spreads[name] = "It is the same throughout each stratum."
            continue
        try:
            spreads[name] = dispersion_test(X, sample.column(name), **settings)
        except InvalidInputError as error:
            spreads[name] = str(error)
    ordination.dispersions(spreads, work.report)

"""`kernfold kpca`: kernel PCA or principal coordinates of a table."""

import functools
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..._arrays import Array, to_host
from ..._estimators.functions.explanation import Explanation, explain
from ..._estimators.kernel_pca import KernelPCA
from ..._estimators.validation.kernel_arguments import is_precomputed
from ..._runtime.progress import progress_bar
from ..errors import UsageError
from ..options.job import Job, PlotOptions
from ..options.ordination import DesignOptions
from ..prepare.columns import names_among
from ..prepare.design import TableDesign, read_design
from ..prepare.distances import faults_located
from ..prepare.kernel import chosen_kernel, resolved_for_kernel_pca, standardizes
from ..prepare.labels import read_colours
from ..prepare.training import Training, gather
from ..report.describe import describe
from ..report.findings import loadings
from ..report.ordination import constraints
from ..report.report import Report
from ..scratch import Spool
from ..workspace import Results, Workspace, axis_columns, open_workspace, results_of
from . import ordination


def run(
    job: Job,
    arguments: dict[str, Any],
    standardize: bool | None,
    options: DesignOptions,
    report: Report,
) -> None:
    """Fit kernel PCA or constrained axes to a table, run any tests, and deliver the results."""
    kernel = chosen_kernel(arguments)
    standardize = standardizes(standardize, kernel)
    job = replace(job, reading=replace(job.reading, distances=is_precomputed(kernel)))
    expected = frozenset(map(str.casefold, names_among(options.names)))
    with open_workspace(job, report, expected=expected) as work:
        design = read_design(work.table, options, job.choice.merge_labels, report)
        work = _ignoring_design(work, design)
        roles = work.roles(kernel)
        _check_plot(job.outputs.plot_options, kernel, arguments["n_components"])
        searching = arguments.get("gamma") == "search"
        labels = None
        if roles.label is not None and (searching or job.outputs.drawn):
            labels = read_colours(work.table, roles.label, job.choice.merge_labels, report)
        # Only classes can guide the search for gamma, and a label may be a measurement.
        guide = labels if searching and labels and labels.classes is not None else None
        if guide and design.test:
            raise UsageError(
                "--gamma search fits the kernel to --label, after which no p of --test would hold. "
                "Give --gamma a number, or leave out --label."
            )
        labels = labels or design.first_factor()
        training = gather(work, roles, guide, kernel, standardize=standardize, supervised=False)

        with progress_bar("Fitting", sys.stderr.isatty()):
            unfitted = _unfitted(work, training, arguments)
            settings = ordination.kernel_settings(unfitted, training)
            with faults_located(training.X, training.features):
                model, score, terms = _fit(work, training, design, unfitted, settings)
            found = None if is_precomputed(kernel) else explain(model, work.send(training.X))
            ordination.note_negative_eigenvalues(training, settings)
            if job.outputs.page:
                from ...plot._spectrum import leading_spectrum

                report.record(spectrum=leading_spectrum(model, work.send(training.X))._asdict())
        training.annotate(model)

        describe(model, report)
        if terms is not None:
            constraints(model, terms, report)
        if found is not None:
            loadings(model, found, training.features.names, report)
        if design.test:
            with progress_bar("Permuting", sys.stderr.isatty()):
                ordination.run_tests(work, training, design, options, settings)
        batches = work.scored(model, training.features, score)
        work.deliver(model, roles, training.features, labels, batches, found)


def _ignoring_design(work: Workspace, design: TableDesign) -> Workspace:
    """Add the columns of the design to --ignore, so that they are not features too."""
    choice = replace(work.job.choice, ignore=(*work.job.choice.ignore, *design.variables))
    return replace(work, job=replace(work.job, choice=choice))


def _check_plot(options: PlotOptions, kernel: Any, n_components: float | None) -> None:
    """Refuse, before the fit, a plot that could not be drawn."""
    if is_precomputed(kernel) and options.biplot:
        raise UsageError("--biplot draws features, and a table of distances has none.")
    if isinstance(n_components, int) and n_components > 0:
        options.check_axes(n_components, "Raise -k.")


def _unfitted(work: Workspace, training: Training, arguments: dict[str, Any]) -> KernelPCA:
    wanted = arguments["n_components"]
    # A share of the variance gives no count until after the fit, so a search then keeps two.
    search_components = wanted if isinstance(wanted, int) else 2
    return KernelPCA(**resolved_for_kernel_pca(arguments, training, search_components, work.report))


def _fit(
    work: Workspace,
    training: Training,
    design: TableDesign,
    model: KernelPCA,
    settings: dict[str, Any],
) -> tuple[Any, Callable[[Array], Results], Explanation | None]:
    """Return the fitted model, a scorer of the table's rows, and the correlations of any terms."""
    if design.constrain:
        axes, terms = ordination.fit_constrained(
            work, training, design, model.n_components, settings
        )
        return axes, functools.partial(results_of, axes, work.send), terms
    # On disk, the scores leave room for saving the model, which has as many eigenvectors.
    spool = Spool()
    spool.add(to_host(model.fit_transform(work.send(training.X))))
    return model, _replay(model, spool.finish()), None


def _replay(model: KernelPCA, scores: Array) -> Callable[[Array], Results]:
    """Return a scorer for the training rows, in their order, that reads the fit's own scores."""
    done = 0

    def next_scores(block: Array) -> Results:
        nonlocal done
        start = done
        done += len(block)
        return axis_columns(model, np.asarray(scores[start:done]))

    return next_scores

"""`kernfold kpca`."""

import contextlib
import sys
from typing import Any

import numpy as np

from ..._arrays import Array, to_host
from ..._estimators.functions.explanation import explain
from ..._estimators.kernel_pca import KernelPCA
from ..._estimators.validation.kernel_arguments import is_precomputed
from ..._runtime.progress import progress_bar
from ..options.job import Job, UsageError
from ..prepare.distances import faults_located
from ..prepare.kernel import chosen_kernel, settled
from ..prepare.labels import read_colours
from ..prepare.training import gather
from ..report.describe import describe
from ..report.findings import loadings
from ..report.report import Report
from ..scratch import Spool
from ..workspace import Results, numbered, open_workspace


def run(job: Job, arguments: dict[str, Any], standardize: bool, report: Report) -> None:
    """Fit kernel PCA to a table, and deliver the results."""
    with open_workspace(job, report) as work:
        kernel = chosen_kernel(arguments)
        searching = arguments.get("gamma") == "search"
        roles = work.roles(kernel)
        labels = None
        square = is_precomputed(kernel)
        if square and job.outputs.look.biplot:
            raise UsageError("--biplot draws features, and a table of distances has none.")
        count = arguments["n_components"]
        if isinstance(count, int) and count > 0:
            job.outputs.look.check_axes(count, "Raise -k.")
        if roles.label is not None and (searching or job.outputs.drawn):
            labels = read_colours(work.table, roles.label, job.choice.merge_labels, report)
        guide = labels if searching and labels and labels.classes is not None else None
        training = gather(work, roles, guide, kernel, standardize=standardize, supervised=False)
        count = count if isinstance(count, int) else 2
        with (
            progress_bar("Fitting", sys.stderr.isatty()),
            faults_located(training.X, training.features) if square else contextlib.nullcontext(),
        ):
            model = KernelPCA(**settled(arguments, training, count, report))
            # On disk, the scores leave room for saving the model, which has as many eigenvectors.
            spool = Spool()
            spool.add(to_host(model.fit_transform(work.send(training.X))))
            scores = spool.finish()
            found = None if square else explain(model, work.send(training.X))
        training.mark(model)
        describe(model, report)
        if found is not None:
            loadings(model, found, training.features.names, report)
        done = 0

        def next_scores(block: Array) -> Results:
            nonlocal done
            done += len(block)
            return numbered("kpc", np.asarray(scores[done - len(block) : done]))

        batches = work.scored(model, training.features, next_scores)
        work.deliver(model, roles, training.features, labels, batches, found)

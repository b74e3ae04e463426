"""`kernfold kpca`."""

import sys
from typing import Any

import numpy as np

from .._arrays import Array, host
from .._engines.progress import progress_bar
from .._estimators.kernel_pca import KernelPCA
from ._describe import describe
from ._labels import read_colours
from ._options import Job
from ._report import Report
from ._search import searched_gamma
from ._session import Results, numbered, session
from ._training import gather


def run(job: Job, arguments: dict[str, Any], standardize: bool, report: Report) -> None:
    """Fit kernel PCA to a table, and deliver the results."""
    with session(job, report) as work:
        roles, labels = work.roles(), None
        searching = arguments["gamma"] == "search"
        if roles.label is not None and (searching or job.outputs.plot):
            labels = read_colours(work.table, roles.label, job.choice.merge_labels, report)
        guide = labels if searching and labels and labels.classes is not None else None
        training = gather(
            work.table, roles, guide, report, standardize=standardize, supervised=False
        )
        model = KernelPCA(**arguments)
        with progress_bar("Fitting", sys.stderr.isatty()):
            if searching:
                count = model.n_components if isinstance(model.n_components, int) else 2
                model.gamma = searched_gamma(training, model.kernel, count, report)
            # On disk, the scores leave room for saving the model, which has as many eigenvectors.
            path = work.table.scratch / "scores.npy"
            np.save(path, host(model.fit_transform(work.send(training.X))))
        scores = np.load(path, mmap_mode="r")
        training.mark(model)
        describe(model, report)
        done = 0

        def next_scores(block: Array) -> Results:
            nonlocal done
            done += len(block)
            return numbered("kpc", np.asarray(scores[done - len(block) : done]))

        work.deliver(model, roles, labels, work.scored(roles, next_scores))

"""The accuracy of a saved classifier on a table that has labels of its own."""

import numpy as np

from ..._arrays import Array
from ..prepare.labels import Labels, class_name, likeness
from ..report.report import Report
from ..words import counted, listed, shown
from .accuracy import report_accuracy


class ConfusionCounter:
    """Compares the table's labels with the model's predictions."""

    def __init__(self, labels: Labels, classes: Array, merge: bool) -> None:
        assert labels.classes is not None
        self.labels = labels
        self._names = labels.classes
        self._classes = classes
        exact = {class_name(name): place for place, name in enumerate(classes)}
        self._alike = {likeness(name): place for name, place in exact.items()}
        loose = self._alike if merge else {}
        names = map(str, self._names)
        self._places = np.array([exact.get(n, loose.get(likeness(n), -1)) for n in names], int)
        self._matrix = np.zeros((len(classes), len(classes)), np.int64)
        self._unknown = np.zeros(len(self._names), np.int64)

    def add(self, codes: Array, predicted: Array) -> None:
        """Count some rows, given their entries of `Labels.values` and their predicted classes."""
        labelled = codes >= 0
        codes = codes[labelled]
        predicted = predicted[labelled]
        actual = self._places[codes]
        known = actual >= 0
        np.add.at(self._matrix, (actual[known], predicted[known]), 1)
        np.add.at(self._unknown, codes[~known], 1)

    def report(self, report: Report) -> None:
        """Report the accuracy, and warn of the labels that are none of the model's classes."""
        unknown = int(self._unknown.sum())
        names = self._names[self._unknown > 0]
        report.record(rows_of_unknown_class=unknown)
        if self._matrix.any():
            scheme = "with a known label, which the fit may have seen"
            report_accuracy(self._matrix, scheme, self._classes, report)
        if not unknown:
            return
        overall = np.trace(self._matrix) / (self._matrix.sum() + unknown)
        if self._matrix.any():
            report.say("with unknown", f"{overall:.1%}, if rows of other classes count as misses")
        warning = (
            f"The model has no class {listed(map(shown, names), 5)}, so the accuracy leaves out "
            f"{counted(unknown, 'row')}. Counted as misses, they make it {overall:.1%}."
        )
        if any(likeness(str(name)) in self._alike for name in names):
            warning += " Add --merge-labels to match labels whatever their case and spaces."
        report.warn(warning)

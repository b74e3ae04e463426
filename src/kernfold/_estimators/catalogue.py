"""The one table of each model's names and abilities, for figures, reports and the command line."""

from typing import Any, NamedTuple

from .. import kernels

NAME_OF_KERNEL = {kind: name for name, kind in kernels._BY_NAME.items()}
"""The value of the `kernel` argument that stands for each class of kernel."""


class Method(NamedTuple):
    """The facts about one class of model."""

    title: str
    """Its name in a heading of a report."""
    short_title: str
    """Its name in the title of a figure."""
    cited_as: str
    """Its name in a paper, with the reference."""
    axis_prefix: str | None = None
    """What comes before an axis's number in a table of results. None if the model has no axes."""
    axis_label: str | None = None
    """What comes before that number in a figure, if the axes are not simply called components."""
    has_kernel: bool = False
    classifies: bool = False
    detects_novelty: bool = False
    is_ordination: bool = False
    """Whether its figure is a map, from which distances are read."""

    @property
    def has_axes(self) -> bool:
        """Whether the model has `transform`."""
        return self.axis_prefix is not None

    def axis_names(self, count: int) -> list[str]:
        """Return the names that the first axes have in a table of results."""
        return [f"{self.axis_prefix}{j + 1}" for j in range(count)]


_METHODS = {
    "KernelPCA": Method(
        "Kernel PCA",
        "Kernel PCA",
        "Kernel principal component analysis (Schölkopf, Smola and Müller, 1998)",
        axis_prefix="kpc",
        has_kernel=True,
    ),
    "KernelRDA": Method(
        "Redundancy analysis",
        "Kernel RDA",
        "Redundancy analysis in a kernel's feature space (McArdle and Anderson, 2001)",
        axis_prefix="kpc",
        axis_label="RDA ",
        has_kernel=True,
        is_ordination=True,
    ),
    "KernelPCADetector": Method(
        "Novelty detection by kernel PCA",
        "Novelty detection",
        "Novelty detection by kernel PCA (Hoffmann, 2007)",
        has_kernel=True,
        detects_novelty=True,
    ),
    "LinearDiscriminantAnalysis": Method(
        "Linear discriminant analysis",
        "LDA",
        "Linear discriminant analysis (Fisher, 1936; Rao, 1948)",
        axis_prefix="ld",
        axis_label="LD",
        classifies=True,
    ),
    "QuadraticDiscriminantAnalysis": Method(
        "Quadratic discriminant analysis",
        "QDA",
        "Quadratic discriminant analysis",
        classifies=True,
    ),
    "KernelDiscriminantAnalysis": Method(
        "Kernel discriminant analysis",
        "Kernel LDA",
        "Kernel discriminant analysis (Baudat and Anouar, 2000)",
        axis_prefix="ld",
        axis_label="LD",
        has_kernel=True,
        classifies=True,
    ),
}

_OF_DISTANCES = {
    "KernelPCA": _METHODS["KernelPCA"]._replace(
        title="Principal coordinates analysis",
        short_title="Principal coordinates",
        cited_as="Principal coordinates analysis (Gower, 1966)",
        axis_label="PCoA ",
        is_ordination=True,
    ),
    "KernelRDA": _METHODS["KernelRDA"]._replace(
        title="Distance-based redundancy analysis",
        short_title="db-RDA",
        cited_as="Distance-based redundancy analysis (McArdle and Anderson, 2001)",
        axis_label="db-RDA ",
    ),
}
"""The methods that have other names under a distance."""

_RIDGE_LEVERAGE = _METHODS["KernelPCADetector"]._replace(
    title="Novelty detection",
    cited_as="Novelty detection by kernel ridge leverage scores (Alaoui and Mahoney, 2015)",
)
"""A detector that needs no components."""


def method_of(model: Any) -> Method:
    """Return the facts about a model.

    Classes go by name, so scikit-learn's and those of `compat` count as their namesakes. A class
    that is not in the table keeps its own name, and has the other facts of any base class that is.
    """
    name = type(model).__name__
    known = next((kind.__name__ for kind in type(model).__mro__ if kind.__name__ in _METHODS), None)
    if known is None:
        return Method(name, name, name)
    method = _RIDGE_LEVERAGE if hasattr(model, "_leverage_") else _METHODS[known]
    if isinstance(getattr(model, "kernel", None), kernels.Distance):
        method = _OF_DISTANCES.get(known, method)
    return method if known == name else method._replace(title=name, short_title=name)

"""The private names that existing pickles hold, and what each of them stands for.

`pickle.loads` imports a module by the name in the pickle, and reads an attribute of it. `install`
makes both steps succeed for every name in `HOMES`, wherever the code has moved since. It imports
nothing until a pickle asks.
"""

import functools
import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

HOMES = {
    # The estimators.
    "_estimators.detector:KernelPCADetector": ":KernelPCADetector",
    "_estimators.kernel_lda:KernelDiscriminantAnalysis": ":KernelDiscriminantAnalysis",
    "_estimators.kernel_pca:KernelPCA": ":KernelPCA",
    "_estimators.lda:LinearDiscriminantAnalysis": ":LinearDiscriminantAnalysis",
    "_estimators.qda:QuadraticDiscriminantAnalysis": ":QuadraticDiscriminantAnalysis",
    "compat._kernel_pca:KernelPCA": "compat:KernelPCA",
    "compat._lda:LinearDiscriminantAnalysis": "compat:LinearDiscriminantAnalysis",
    "compat._qda:QuadraticDiscriminantAnalysis": "compat:QuadraticDiscriminantAnalysis",
    # Kernels, and the wrappers of a callable kernel.
    "kernels:_Columns": "kernels._composite:_Columns",
    "kernels:_Function": "kernels:Function",
    "kernels:_Multiple": "kernels._composite:_Multiple",
    "kernels:_Precomputed": "kernels._precomputed:_Precomputed",
    "kernels:_Product": "kernels._composite:_Product",
    "kernels:_Sum": "kernels._composite:_Sum",
    "_engines.torch.rows:_on_device": "_engines.torch.rows:_on_device",
    "_engines.torch_rows:_on_device": "_engines.torch.rows:_on_device",
    "compat._kernel_pca:_on_matrices": "_methods.pairwise:on_matrices",
    "compat._kernel_pca:_values": "_methods.pairwise:pairwise_values",
    # Results that a program may pickle by themselves. Their classes have no public name.
    "_estimators.box:BoxTest": "_estimators.functions.box:BoxTest",
    "_estimators.explanation:Explanation": "_estimators.functions.explanation:Explanation",
    "_estimators.functions.box:BoxTest": "_estimators.functions.box:BoxTest",
    "_estimators.functions.explanation:Explanation": (
        "_estimators.functions.explanation:Explanation"
    ),
    "_estimators.functions.selection:GammaSelection": (
        "_estimators.functions.selection:GammaSelection"
    ),
    "_estimators.selection:GammaSelection": "_estimators.functions.selection:GammaSelection",
    "_estimators.summary:Summary": "_estimators.summary:Summary",
    "_methods.kernel.fit:SolveReport": "_methods.kernel.fit:SolveReport",
    # The records in a model of format 1, and in the tasks of a Dask array.
    "_engines.moments:ClassMoments": "_moments.sums:ClassMoments",
    "_estimators.base:Source": "_store.schema:Source",
    "_methods.discriminant.classes:Settings": "_methods.discriminant.classes:Settings",
    "_methods.discriminant.covariance:SpanCovariance": (
        "_methods.discriminant.covariance:SpanCovariance"
    ),
    "_methods.discriminant.covariance:SpanRoot": "_methods.discriminant.covariance:SpanRoot",
    "_methods.discriminant.linear:Affine": "_methods.discriminant.linear:Affine",
    "_methods.discriminant.linear:LinearModel": "_methods.discriminant.linear:LinearModel",
    "_methods.discriminant.quadratic:QuadraticModel": (
        "_methods.discriminant.quadratic:QuadraticModel"
    ),
    "_methods.discriminant.quadratic:Whitener": "_methods.discriminant.quadratic:Whitener",
    "_methods.discriminant.sample:KeptRows": "_methods.discriminant.statistics:KeptRows",
    "_methods.discriminant.span:Span": "_methods.discriminant.centred_rows:CentredRows",
    "_methods.kernel.pivots:PivotFeatures": "_methods.nystrom.features:NystromFeatures",
    "_methods.kernel.projection:Projection": "_methods.projection:Projection",
    # What the tasks of a lazy `eigenvectors_` call.
    "_engines.dask.chunks:_Uncounted": "_store.old_tasks:Unused",
    "_engines.dask.chunks:_picked": "_store.old_tasks:picked",
    "_engines.dask.chunks:_recognised": "_engines.dask.chunks:_recognised",
    "_engines.dask.chunks:_run": "_store.old_tasks:run",
    "_engines.dask.rows:_in_chunk": "_store.old_tasks:map_blocks",
    "_engines.dask_chunks:_Uncounted": "_store.old_tasks:Unused",
    "_engines.dask_chunks:_picked": "_store.old_tasks:picked",
    "_engines.dask_chunks:_run": "_store.old_tasks:run",
    "_engines.dask_rows:_in_chunk": "_store.old_tasks:map_blocks",
    "_estimators.dask_inputs:_floats": "_store.old_tasks:converted",
    "_estimators.inputs:_numeric": "_estimators.validation.inputs:_numeric",
    "_methods.kernel.components:_affine": "_store.old_tasks:affine",
    "_methods.kernel.components:_filled": "_store.old_tasks:eigenvectors",
    "_methods.kernel.components:affine": "_store.old_tasks:affine",
    "_methods.kernel.projection:block_scores": "_store.old_tasks:scores",
    "_tiles.backends:Backend": "_store.old_tasks:Unused",
    # What they call besides, if the training rows were a discriminant's lazy output.
    "_engines.mapped:_on_features": "_store.old_tasks:on_features",
    "_methods.discriminant.scores:_finished": "_methods.discriminant.scores:_finished",
    "_methods.discriminant.scores:log_softmax": "_methods.discriminant.scores:log_softmax",
    "_methods.discriminant.scores:softmax": "_methods.discriminant.scores:softmax",
}
"""Each "module:attribute" below `kernfold` that a pickle names, and where the thing is.

The names on the left never change. When code moves, its place on the right follows it.
"""


def _full_name(place: str) -> tuple[str, str]:
    module, attribute = place.split(":")
    return f"kernfold.{module}".rstrip("."), attribute


_HOME_OF = {_full_name(old): _full_name(home) for old, home in HOMES.items()}
_MODULES = {module for module, _ in _HOME_OF}
_PACKAGES = {module.rpartition(".")[0] for module in _MODULES} - {"kernfold"}


def is_old(module: str, attribute: str) -> bool:
    """Tell whether `HOMES` has this attribute of the module with this full name."""
    return (module, attribute) in _HOME_OF


def resolved(module: str, attribute: str) -> Any:
    """Return what an old name stands for, or raise AttributeError."""
    if not is_old(module, attribute):
        raise AttributeError(f"module {module!r} has no attribute {attribute!r}")
    home, name = _HOME_OF[module, attribute]
    return getattr(importlib.import_module(home), name)


def _missing_attribute(module: str, attribute: str) -> Any:
    """Act as the `__getattr__` of a module, which Python calls for a name that it lacks."""
    if _HOME_OF.get((module, attribute)) == (module, attribute):  # `resolved` would come back here
        raise AttributeError(f"{attribute} has left {module}, and `HOMES` has not followed it.")
    return resolved(module, attribute)


class _Loader:
    """Loads a module with its own loader, if it has one, and then gives it its old attributes."""

    def __init__(self, own: Any) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)  # such as `get_source`, for tracebacks

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave that to Python."""

    def exec_module(self, module: ModuleType) -> None:
        """Run the module, and add the `__getattr__`."""
        if self._own is not None:
            self._own.exec_module(module)
        vars(module).setdefault(
            "__getattr__", functools.partial(_missing_attribute, module.__name__)
        )


class _Finder:
    """Finds the modules that `HOMES` names. One that does not exist is an empty package."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Return how to load one of those modules, and None for any other."""
        if name not in _MODULES and name not in _PACKAGES:
            return None
        for finder in sys.meta_path:
            if finder is self:
                continue
            spec = finder.find_spec(name, path, target)
            # A folder that holds nothing but stale bytecode has a spec, but no loader.
            if spec is not None and spec.loader is not None:
                spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return ModuleSpec(name, _Loader(None), is_package=True)  # type: ignore[arg-type]


def install() -> None:
    """Make the old names importable. This must come before any of their modules is imported."""
    # If kernfold is being imported afresh, the finder of the earlier import gives way.
    others = [finder for finder in sys.meta_path if type(finder).__module__ != __name__]
    sys.meta_path[:] = [_Finder(), *others]

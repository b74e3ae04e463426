"""Opening a saved model."""

import os
from importlib import import_module
from typing import Any

from .._store import codec, file

_MODULES = {
    "KernelPCA": "kernel_pca",
    "LinearDiscriminantAnalysis": "lda",
    "QuadraticDiscriminantAnalysis": "qda",
    "KernelDiscriminantAnalysis": "kernel_lda",
    "KernelPCADetector": "detector",
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model that its `save` method or the command line wrote.

    The file holds no code, and none is run. The model gives the same bits as the one saved.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    estimator
        The fitted model, of the class that was saved.

    Raises
    ------
    ModelFileError
        If the file is missing, damaged, not a model, or from a later version of kernfold.
    """
    manifest, arrays = file.read(path)
    try:
        name = manifest["class"]
        kind = getattr(import_module(f".{_MODULES[name]}", __package__), name)
        arguments, learned = (
            {k: codec.decode(v, arrays, kind._record_table()) for k, v in manifest[part].items()}
            for part in ("arguments", "learned")
        )
        model = kind(**arguments)
        model._adopt(learned)
        if manifest["output"]:
            model.set_output(**manifest["output"])
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise file.damaged(path) from error
    return model

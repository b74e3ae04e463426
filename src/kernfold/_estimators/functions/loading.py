"""Opening a saved model."""

from importlib import import_module
from typing import Any

from ..._arrays import Array
from ..._store import codec, file, migrations, schema

_CLASSES = (
    "KernelPCA",
    "KernelRDA",
    "LinearDiscriminantAnalysis",
    "QuadraticDiscriminantAnalysis",
    "KernelDiscriminantAnalysis",
    "KernelPCADetector",
)
"""The only classes that a file may name."""


def _model_of(manifest: dict[str, Any], arrays: dict[str, Array]) -> Any:
    if manifest["class"] not in _CLASSES:
        raise ValueError("the class is unknown")
    kind = getattr(import_module("kernfold"), manifest["class"])
    stored = migrations.upgraded(codec.decoded_manifest(manifest, arrays))
    learned = schema.attributes_of(kind._schema, stored["entries"])
    schema.checked_sizes(kind._schema, learned, stored["sizes"])
    arguments = migrations.absent_arguments(kind._defaults()) | stored["arguments"]
    model = kind(**arguments)
    model._adopt(learned)
    if manifest["output"]:
        model.set_output(**manifest["output"])
    return model


def load(path: file.Place) -> Any:
    """Open a model that its `save` method or the command line wrote.

    The file holds no code, and none is run. New rows get the same bits as from the one saved.

    Parameters
    ----------
    path : str, path or binary file
        The model file. One that is open is read from where it stands to its end, and left open.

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
        return _model_of(manifest, arrays)
    except file.DAMAGE as error:
        raise file.damaged(path) from error

"""Opening a saved model."""

from importlib import import_module
from typing import Any

from ..._store import codec, file, migrations, schema

_MODULES = {
    "KernelPCA": "kernel_pca",
    "LinearDiscriminantAnalysis": "lda",
    "QuadraticDiscriminantAnalysis": "qda",
    "KernelDiscriminantAnalysis": "kernel_lda",
    "KernelPCADetector": "detector",
}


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
        name = manifest["class"]
        kind = getattr(import_module(f"..{_MODULES[name]}", __package__), name)
        for part in manifest.keys() & {"arguments", "entries", "learned"}:
            manifest[part] = {k: codec.decode(v, arrays) for k, v in manifest[part].items()}
        stored = migrations.upgraded(manifest)
        learned = schema.attributes_of(kind._schema, stored["entries"])
        schema.checked_sizes(kind._schema, learned, stored["sizes"])
        model = kind(**(kind._former_defaults | stored["arguments"]))
        model._adopt(learned)
        if manifest["output"]:
            model.set_output(**manifest["output"])
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise file.damaged(path) from error
    return model

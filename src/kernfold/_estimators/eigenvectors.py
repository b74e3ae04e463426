"""The attribute `KernelPCA.eigenvectors_`, which a large fit on a device computes on first use."""

import copy
from collections.abc import Iterable
from typing import Any

from .._methods.kernel import eigenvectors
from ..errors import NotFittedError, _warn
from .base import Estimator


class EigenvectorsMixin(Estimator):
    """An estimator whose fit stores `eigenvectors_` as an array, or as an `OnDemand`."""

    @property
    def eigenvectors_(self) -> Any:
        """The unit eigenvectors, of shape (n, k)."""
        if "eigenvectors_" not in self.__dict__:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute 'eigenvectors_'")
        self.eigenvectors_ = eigenvectors.made(self.__dict__["eigenvectors_"])
        return self.__dict__["eigenvectors_"]

    @eigenvectors_.setter
    def eigenvectors_(self, vectors: Any) -> None:
        self.__dict__["eigenvectors_"] = vectors

    @eigenvectors_.deleter
    def eigenvectors_(self) -> None:
        del self.__dict__["eigenvectors_"]

    def __dir__(self) -> Iterable[str]:
        """List the attributes, without `eigenvectors_` while those are yet to be computed."""
        # scikit-learn and notebooks read every attribute that is listed here.
        if not isinstance(self.__dict__.get("eigenvectors_"), eigenvectors.OnDemand):
            return super().__dir__()
        without_them = copy.copy(self)
        del without_them.eigenvectors_
        return dir(without_them)

    def _to_store(self, learned: dict[str, Any]) -> dict[str, Any]:
        if "eigenvectors_" not in learned:
            return learned
        try:
            return learned | {"eigenvectors_": eigenvectors.made(learned["eigenvectors_"])}
        except NotFittedError as error:  # The model does not need them for new rows.
            _warn(f"The model is stored without its eigenvectors_. {error}")
        return {name: value for name, value in learned.items() if name != "eigenvectors_"}

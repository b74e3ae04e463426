"""The options of kpca that test an ordination or constrain it. No numerical library is imported."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Option

from .arguments import refuse
from .job import items


@dataclass(frozen=True)
class DesignOptions:
    """The terms and the columns of a design, as they were typed. None means not given."""

    test: tuple[str, ...] = ()
    constrain: tuple[str, ...] = ()
    strata: str | None = None
    by: str | None = None
    permutations: int | None = None
    factors: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """The words that should be headings of columns."""
        terms = items([*self.test, *self.constrain, self.strata or ""])
        return tuple(name.strip() for term in terms for name in re.split("[:*+]", term))

    def check(self) -> None:
        """Refuse an option that would have no effect."""
        if not self.test:
            refuse("needs --test.", strata=self.strata, by=self.by, permutations=self.permutations)
        if not (self.test or self.constrain):
            lists = {"factors": self.factors or None, "covariates": self.covariates or None}
            refuse("needs --test or --constrain.", **lists)


def design_options(
    test: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Test these columns by PERMANOVA, with A:B for an interaction, and compare the "
            "spread of each factor's groups. A column of numbers is a covariate.",
        ),
    ] = None,
    by: Annotated[
        Literal["terms", "margin"] | None,
        Option(
            case_sensitive=False,
            help="Test each term after those before it, which is the default, or with margin after "
            "all the others.",
        ),
    ] = None,
    strata: Annotated[
        str | None, Option(metavar="COL", help="Permute the samples only within these blocks.")
    ] = None,
    permutations: Annotated[
        int | None,
        Option(metavar="N", min=1, help="The permutations of a test. The default is 999."),
    ] = None,
    constrain: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Find the axes that these terms explain best, by redundancy analysis.",
        ),
    ] = None,
    factors: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Columns of the terms whose numbers are the codes of groups."),
    ] = None,
    covariates: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Columns of the terms whose numbers are amounts, though few."),
    ] = None,
) -> DesignOptions:
    """Say what to test, and what to constrain the axes by."""
    return DesignOptions(
        test=tuple(test or ()),
        constrain=tuple(constrain or ()),
        strata=strata,
        by=by,
        permutations=permutations,
        factors=tuple(factors or ()),
        covariates=tuple(covariates or ()),
    )

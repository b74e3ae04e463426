"""The arguments and options of the commands, with their help."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

OF_FILES = ("FILE", "FILE.html", "MODEL")
"""The metavars of the options that name a file. The page shows those without their folders."""

Table = Annotated[
    Path,
    Argument(
        metavar="TABLE", help="CSV, TSV, a workbook, Parquet, .npy, ARFF, SPSS, Stata or SAS."
    ),
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file from --save or from Python.")]

Label = Annotated[
    str | None, Option(metavar="COL", help="The column of classes, by name or number from 1.")
]
Columns = Annotated[
    list[str] | None,
    Option(
        metavar="A,B", help="The features: names, numbers, or ranges such as 3-8. Text becomes 0/1."
    ),
]
Ignore = Annotated[
    list[str] | None, Option(metavar="A,B", help="Columns to carry through, not use as features.")
]
MergeLabels = Annotated[
    bool, Option("--merge-labels", help="Count labels that differ by case or spaces as one.")
]
Impute = Annotated[
    Literal["median", "mean"] | None,
    Option(case_sensitive=False, help="Fill missing features from the training rows."),
]

Output = Annotated[
    Path | None,
    Option("-o", "--output", metavar="FILE", help="Write the result: .csv, .tsv, .parquet or -."),
]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the result: .png, .svg or .pdf.")]
Page = Annotated[
    Path | None,
    Option("--report", metavar="FILE.html", help="Write a page with every table and figure."),
]
Biplot = Annotated[bool, Option("--biplot", help="Draw arrows for the leading features.")]
Ellipses = Annotated[bool, Option("--ellipses", help="Draw a 95% ellipse for each class.")]
PlotAxes = Annotated[str | None, Option(metavar="1,3", help="The axes to draw, if not 1,2.")]
Names = Annotated[str | None, Option(metavar="COL", help="Write this column beside the points.")]
Title = Annotated[str | None, Option(metavar="TEXT", help="The title of the plot and the page.")]
Save = Annotated[Path | None, Option(metavar="MODEL", help="Save the model, for 'apply'.")]
Compact = Annotated[bool, Option("--compact", help="With --save: keep only what new rows need.")]
Json = Annotated[bool, Option("--json", help="Print the report as JSON.")]

Delimiter = Annotated[
    str | None, Option(metavar="CHAR", help="What parts the cells: a character, tab or space.")
]
Decimal = Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")]
Encoding = Annotated[
    str, Option(metavar="NAME", help="Such as cp1252 or utf-16, if not UTF-8.", show_default=False)
]
SkipRows = Annotated[int | None, Option(metavar="N", min=0, help="Lines above the table.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row holds column names.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")]
Missing = Annotated[
    list[str] | None, Option(metavar="A,B", help="More markers of a missing cell, such as -999,ND.")
]
NotMissing = Annotated[
    list[str] | None, Option(metavar="A,B", help="Markers, such as NA, that are labels here.")
]
Transpose = Annotated[
    bool | None, Option("--transpose/--no-transpose", help="The samples are in columns.")
]

Components = Annotated[
    str | None,
    Option(
        "-k",
        "--components",
        metavar="N",
        help="A count other than 2, or a share of variance such as 0.9.",
    ),
]
Axes = Annotated[
    int | None, Option("-k", "--components", metavar="N", help="How many axes, if not all.")
]
Kernel = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="rbf (kpca's default), linear, poly, sigmoid, cosine, laplacian, matern, tanimoto "
        "(for 0/1 fingerprints) or chi2 (for histograms).",
    ),
]
Distance = Annotated[
    str | None,
    Option(
        metavar="METRIC",
        help="Principal coordinates: braycurtis, jaccard, euclidean, cityblock or another of "
        "SciPy's names; precomputed for a square table of distances.",
    ),
]
Nu = Annotated[
    float | None, Option(metavar="NUMBER", help="The matern kernel's smoothness: 0.5, 1.5 or 2.5.")
]
Gamma = Annotated[
    str | None,
    Option(
        metavar="VALUE",
        help="A number, scale, auto or search. The default follows the spread of the rows.",
    ),
]
Degree = Annotated[int | None, Option(metavar="N", help="The degree of the poly kernel.")]
Coef0 = Annotated[
    float | None, Option(metavar="NUMBER", help="The constant of the poly and sigmoid kernels.")
]
Rank = Annotated[
    str | None,
    Option(metavar="N|auto", help="Approximate the kernel with up to N pivots, or as few as do."),
]
Standardize = Annotated[
    bool | None,
    Option(
        "--standardize/--no-standardize",
        help="Scale each feature to mean 0 and variance 1. On with any kernel but tanimoto "
        "and chi2.",
    ),
]
Solver = Annotated[str | None, Option(metavar="NAME", help="auto, dense, lanczos or power.")]
Tol = Annotated[
    float | None,
    Option(metavar="NUMBER", help="The error to reach: 1e-10, or 1e-4 with --rank auto."),
]
MaxIter = Annotated[int | None, Option(metavar="N", help="The most products with the matrix.")]
MemoryLimit = Annotated[str | None, Option(metavar="SIZE", help="Such as 2GB.")]

Shrinkage = Annotated[
    str | None, Option(metavar="VALUE", help="Steady the covariance: 0 to 1, auto, cv or none.")
]
ShrinkageTarget = Annotated[
    str | None, Option(metavar="NAME", help="identity, or diagonal for features in mixed units.")
]
Priors = Annotated[
    str | None, Option(metavar="P,Q", help="A number for each class in sorted order, or equal.")
]
MinClassSize = Annotated[
    int | None, Option(metavar="N", help="The fewest rows that a class may have: 2, or 1.")
]
Quadratic = Annotated[bool, Option("--quadratic", help="Give each class its own covariance (QDA).")]
Pooling = Annotated[
    float | None, Option(metavar="NUMBER", help="With --quadratic: from 0 (QDA) to 1 (LDA).")
]
Cv = Annotated[
    str | None,
    Option(metavar="N|loo", help="Test in N folds, or leave one out. Adds the column held_out."),
]
Group = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="Hold rows out together if they share this column, whatever its case and spaces.",
    ),
]

Jobs = Annotated[int | None, Option(metavar="N", help="Threads to compute on, if not every core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Compute on this Dask cluster: tcp://HOST:PORT.")
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="Compute with PyTorch on cuda, cuda:1 or cpu.")
]

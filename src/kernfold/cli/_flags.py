"""The arguments and options of the commands, with their help."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Table = Annotated[
    Path, Argument(metavar="TABLE", help="CSV or TSV (gzipped too), .xlsx, Parquet or .npy.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file from --save or from Python.")]

Label = Annotated[
    str | None, Option(metavar="COL", help="The column of classes, by name or number from 1.")
]
Columns = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="The features: names, numbers, or ranges such as 3-8."),
]
Ignore = Annotated[
    list[str] | None, Option(metavar="A,B", help="Columns to carry through, not use as features.")
]
MergeLabels = Annotated[
    bool, Option("--merge-labels", help="Count labels that differ by case or spaces as one.")
]

Output = Annotated[
    Path | None,
    Option("-o", "--output", metavar="FILE", help="Write the result: .csv, .tsv, .parquet or -."),
]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the result: .png, .svg or .pdf.")]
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

Components = Annotated[
    str,
    Option("-k", "--components", metavar="N", help="A count, or a share of variance such as 0.9."),
]
Axes = Annotated[
    int | None, Option("-k", "--components", metavar="N", help="How many axes, if not all.")
]
Kernel = Annotated[
    str | None, Option(metavar="NAME", help="rbf, linear, poly, sigmoid, cosine or laplacian.")
]
Gamma = Annotated[
    str | None, Option(metavar="VALUE", help="A number, scale (the default), auto or search.")
]
Degree = Annotated[int | None, Option(metavar="N", help="The degree of the poly kernel.")]
Coef0 = Annotated[
    float | None, Option(metavar="NUMBER", help="The constant of the poly and sigmoid kernels.")
]
Rank = Annotated[int | None, Option(metavar="N", help="Approximate the kernel with N pivots.")]
Standardize = Annotated[
    bool | None,
    Option(
        "--standardize/--no-standardize",
        help="Scale each feature to mean 0 and variance 1. On wherever there is a kernel.",
    ),
]
Solver = Annotated[str | None, Option(metavar="NAME", help="auto, dense, lanczos or power.")]
Tol = Annotated[float | None, Option(metavar="NUMBER", help="The error bound to reach.")]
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
Quadratic = Annotated[bool, Option("--quadratic", help="Give each class its own covariance (QDA).")]
Pooling = Annotated[
    float | None, Option(metavar="NUMBER", help="With --quadratic: from 0 (QDA) to 1 (LDA).")
]

Jobs = Annotated[int | None, Option(metavar="N", help="Threads to compute on, if not every core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Compute on this Dask cluster: tcp://HOST:PORT.")
]
Device = Annotated[
    str | None, Option(metavar="NAME", help="Compute with PyTorch on cuda, cuda:1 or cpu.")
]

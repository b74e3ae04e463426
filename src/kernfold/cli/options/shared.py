"""The options that several commands share, each declared once with its help."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from .groups import Group
from .job import ColumnChoice, Compute, KernelOptions, Outputs, PlotOptions, Reading, items

FILE_METAVARS = ("FILE", "FILE.html", "MODEL")
"""These mark the options that name a file. The page shows such a file without its folder."""

ModelFile = Annotated[
    Path, Argument(metavar="MODEL", help="A model that was saved by --save or from Python.")
]
PlotFile = Annotated[
    Path | None, Option(metavar="FILE", help="Draw the result in a .png, .svg or .pdf file.")
]
Json = Annotated[bool, Option("--json", help="Print the report as JSON.")]
SavedModel = Annotated[
    Path | None, Option(metavar="MODEL", help="Save the model, for 'kernfold apply'.")
]
Compact = Annotated[
    bool, Option("--compact", help="With --save, keep only what is needed to score new rows.")
]


def columns_to_score(
    label: Annotated[
        str | None,
        Option(metavar="COL", help="The column of classes, by its name or its number from 1."),
    ] = None,
    columns: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="The columns to use as features: names, numbers, or ranges such as 3-8. A column "
            "of text gives a 0/1 feature for each of its values.",
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Columns that are not features. The result still has them. With --transpose, "
            "also columns of the file that are not samples.",
        ),
    ] = None,
    merge_labels: Annotated[
        bool,
        Option("--merge-labels", help="Treat labels that differ only by case or spaces as one."),
    ] = False,
    metadata: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A table of more columns, for --label and the like. Its rows are matched to the "
            "samples by their names.",
        ),
    ] = None,
    metadata_sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet of --metadata, if that is a workbook.")
    ] = None,
) -> ColumnChoice:
    """Choose the columns of any table."""
    choice = ColumnChoice(label, tuple(columns or ()), tuple(ignore or ()), merge_labels)
    return replace(choice, metadata=metadata, metadata_sheet=metadata_sheet)


def columns_to_fit(
    choice: Annotated[ColumnChoice, Group(columns_to_score)],
    impute: Annotated[
        Literal["median", "mean"] | None,
        Option(
            case_sensitive=False,
            help="Fill each missing feature with its column's median or mean. By default, a row "
            "that misses a feature is left out.",
        ),
    ] = None,
) -> ColumnChoice:
    """Choose the columns of a table that is fitted."""
    return replace(choice, impute=impute)


def output_options(
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help="Write each row's result to a .csv, .tsv or .parquet file, or with - to standard "
            "output.",
        ),
    ] = None,
    page: Annotated[
        Path | None,
        Option("--report", metavar="FILE.html", help="Write a page with every table and figure."),
    ] = None,
    json: Json = False,
    plot: PlotFile = None,
    title: Annotated[
        str | None, Option(metavar="TEXT", help="The title of the plot and of --report.")
    ] = None,
) -> Outputs:
    """Name the files that any command with a table may write."""
    return Outputs(output, plot, json=json, page=page, plot_options=PlotOptions(title=title))


def outputs_with_a_scatter_plot(
    outputs: Annotated[Outputs, Group(output_options)],
    biplot: Annotated[
        bool, Option("--biplot", help="Add arrows for the features that correlate with the axes.")
    ] = False,
    ellipses: Annotated[
        bool, Option("--ellipses", help="Add the ellipse that holds 95% of each class.")
    ] = False,
    axes: Annotated[
        str | None, Option(metavar="1,3", help="The axes to draw. The default is 1,2.")
    ] = None,
    names: Annotated[
        str | None, Option(metavar="COL", help="Name the points in the plot by this column.")
    ] = None,
) -> Outputs:
    """Add the options that say how the rows are drawn on a model's axes."""
    drawing = PlotOptions(biplot, ellipses, axes, names, outputs.plot_options.title)
    return replace(outputs, plot_options=drawing)


def outputs_of_a_fit(
    outputs: Annotated[Outputs, Group(outputs_with_a_scatter_plot)],
    save: SavedModel = None,
    compact: Compact = False,
) -> Outputs:
    """Name the files that kpca and lda may write."""
    return replace(outputs, model=save, compact=compact)


def outputs_of_a_detector(
    outputs: Annotated[Outputs, Group(output_options)],
    save: SavedModel = None,
    compact: Compact = False,
) -> Outputs:
    """Name the files that monitor may write. Its plot is a control chart."""
    return replace(outputs, model=save, compact=compact)


def kernel_options(
    kernel: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The kernel: rbf, linear, poly, sigmoid, cosine, laplacian, matern, tanimoto (for "
            "0/1 fingerprints) or chi2 (for histograms). The default is rbf, but lda uses none.",
        ),
    ] = None,
    gamma: Annotated[
        str | None,
        Option(
            metavar="VALUE",
            help="The kernel's coefficient: a number, the rule scale or auto, or search to try a "
            "range of values. By default lda searches, and the other commands set it from the "
            "spread of the rows.",
        ),
    ] = None,
    degree: Annotated[
        int | None, Option(metavar="N", help="The degree of the poly kernel.")
    ] = None,
    coef0: Annotated[
        float | None,
        Option(metavar="NUMBER", help="The constant term of the poly and sigmoid kernels."),
    ] = None,
    nu: Annotated[
        float | None,
        Option(metavar="NUMBER", help="The smoothness of the matern kernel: 0.5, 1.5 or 2.5."),
    ] = None,
    standardize: Annotated[
        bool | None,
        Option(
            "--standardize/--no-standardize",
            help="Scale each feature to mean 0 and variance 1. This is the default with any kernel "
            "except tanimoto and chi2.",
        ),
    ] = None,
    rank: Annotated[
        str | None,
        Option(
            metavar="N|auto",
            help="Approximate the kernel matrix at a rank of at most N, from N + 1 landmarks. This "
            "is much faster on a long table. With auto, N is chosen for you.",
        ),
    ] = None,
) -> KernelOptions:
    """Describe the kernel of a fit."""
    return KernelOptions(kernel, gamma, degree, coef0, nu, standardize, rank)


def reading_options(
    table: Annotated[
        Path,
        Argument(
            metavar="TABLE",
            help="The data: a CSV, TSV, workbook, Parquet, .npy, ARFF, SPSS, Stata or SAS file.",
        ),
    ],
    delimiter: Annotated[
        str | None,
        Option(
            metavar="CHAR",
            help="The character that separates the columns, or the word tab or space. By default "
            "it is detected.",
        ),
    ] = None,
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark. By default it is detected.")
    ] = None,
    encoding: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The text encoding, such as cp1252. The default is UTF-8, or UTF-16 if the file "
            "starts as that does.",
        ),
    ] = None,
    skip_rows: Annotated[
        int | None, Option(metavar="N", min=0, help="Skip this many lines at the top of the file.")
    ] = None,
    header: Annotated[
        bool | None,
        Option(
            "--header/--no-header",
            help="Whether the first row holds the columns' names. By default it is detected.",
        ),
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="The workbook's sheet to read, by name or number.")
    ] = None,
    missing: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Values that mean a missing cell, such as -999,ND, besides NA."),
    ] = None,
    not_missing: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Values, such as NA, that are real labels and not missing."),
    ] = None,
    transpose: Annotated[
        bool | None,
        Option(
            "--transpose/--no-transpose", help="Read a table that has a column for each sample."
        ),
    ] = None,
) -> Reading:
    """Name the table, and say how to read it."""
    return Reading(
        path=table,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        skip_rows=skip_rows,
        header=header,
        sheet=sheet,
        missing=items(missing),
        not_missing=items(not_missing),
        transpose=transpose,
    )


def compute_options(
    jobs: Annotated[
        int | None, Option(metavar="N", help="The number of threads. The default is every core.")
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Compute on the Dask cluster at tcp://HOST:PORT."),
    ] = None,
    device: Annotated[
        str | None, Option(metavar="NAME", help="Compute with PyTorch on cuda, cuda:1 or cpu.")
    ] = None,
) -> Compute:
    """Say where the arithmetic is done."""
    return Compute(jobs, scheduler, device)

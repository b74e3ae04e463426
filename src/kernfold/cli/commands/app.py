"""The commands. Each gathers its options, and only then imports the code that does its work."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from ... import __version__
from ..options import flags as flag
from ..options.arguments import (
    count,
    given,
    of_distance,
    of_kernel,
    refuse,
    standardizes,
    value,
    word,
)
from ..options.job import ColumnChoice, Job, Outputs, PlotOptions, Reading, UsageError, items
from ..report.paths import command_of
from ..report.report import reporting

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


class _Remembered(TyperCommand):
    """A command that keeps its words, for the page to quote."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_path = {
            spelling: option.metavar in flag.OF_FILES
            for option in self.params
            if isinstance(option, TyperOption) and not option.is_flag
            for spelling in option.opts
        }
        ctx.obj = command_of(str(self.name), args, takes_path)
        return super().parse_args(ctx, args)


@app.callback(invoke_without_command=True)
def _kernfold(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Exact kernel PCA and discriminant analysis of a table.

    \b
    Examples:
      kernfold demo
      kernfold kpca penguins.csv --label species --plot map.png
      kernfold lda penguins.csv --label species --save penguins.model
      kernfold apply penguins.model new.xlsx -o predicted.csv
    """  # noqa: D301
    if version or context.invoked_subcommand is None:
        typer.echo(f"kernfold {__version__}" if version else context.get_help())
        raise typer.Exit


@app.command(cls=_Remembered)
def kpca(
    context: typer.Context,
    table: flag.Table,
    label: flag.Label = None,
    columns: flag.Columns = None,
    ignore: flag.Ignore = None,
    merge_labels: flag.MergeLabels = False,
    impute: flag.Impute = None,
    output: flag.Output = None,
    page: flag.Page = None,
    plot: flag.Plot = None,
    biplot: flag.Biplot = False,
    ellipses: flag.Ellipses = False,
    axes: flag.PlotAxes = None,
    names: flag.Names = None,
    title: flag.Title = None,
    save: flag.Save = None,
    compact: flag.Compact = False,
    json: flag.Json = False,
    components: flag.Components = None,
    kernel: flag.Kernel = None,
    distance: flag.Distance = None,
    gamma: flag.Gamma = None,
    degree: flag.Degree = None,
    coef0: flag.Coef0 = None,
    nu: flag.Nu = None,
    standardize: flag.Standardize = None,
    rank: flag.Rank = None,
    solver: flag.Solver = None,
    tol: flag.Tol = None,
    max_iter: flag.MaxIter = None,
    memory_limit: flag.MemoryLimit = None,
    delimiter: flag.Delimiter = None,
    decimal: flag.Decimal = None,
    encoding: flag.Encoding = Reading.encoding,
    skip_rows: flag.SkipRows = None,
    header: flag.Header = None,
    sheet: flag.Sheet = None,
    missing: flag.Missing = None,
    not_missing: flag.NotMissing = None,
    transpose: flag.Transpose = None,
    jobs: flag.Jobs = None,
    scheduler: flag.Scheduler = None,
    device: flag.Device = None,
) -> None:
    """Project the rows of a table with kernel PCA.

    Every column of numbers is a feature, but for row numbers and IDs, unless you say otherwise.
    The label only colours the plot and guides --gamma search.

    \b
    Examples:
      kernfold kpca penguins.csv --label species --ignore year --plot map.png
      kernfold kpca wine.csv -k 0.9 --gamma search -o scores.csv
      kernfold kpca species.csv --distance braycurtis --plot sites.png
      kernfold kpca huge.parquet --rank auto -o scores.parquet --save huge.model
    """  # noqa: D301
    form = (delimiter, decimal, encoding, skip_rows, header, sheet)
    job = Job(
        Reading(table, *form, items(missing), items(not_missing), transpose),
        ColumnChoice(label, tuple(columns or ()), tuple(ignore or ()), merge_labels, impute),
        Outputs(
            output,
            plot,
            save,
            json,
            compact,
            page,
            PlotOptions(biplot, ellipses, axes, names, title),
        ),
        scheduler,
        device,
        context.obj,
    )
    with reporting(job.outputs) as report:
        if distance is None:
            arguments = of_kernel("rbf" if kernel is None else kernel, gamma, nu)
        else:
            others = {"kernel": kernel, "gamma": gamma, "degree": degree, "coef0": coef0, "nu": nu}
            refuse("does not go with --distance.", **others)
            arguments = of_distance(distance)
        drawn = job.outputs.look.components or [0]
        arguments |= given(
            n_components=max(2, max(drawn) + 1) if components is None else value(components, "-k"),
            degree=degree,
            coef0=coef0,
            rank=count(rank, "--rank", 1, "pivots", "auto"),
            eigen_solver=word(solver),
            tol=tol,
            max_iter=max_iter,
            memory_limit=int(memory_limit) if (memory_limit or "").isdecimal() else memory_limit,  # type: ignore[arg-type]
            n_jobs=jobs,
        )
        scaled = standardizes(standardize, arguments)
        from .kpca import run

        run(job, arguments, scaled, report)


@app.command(cls=_Remembered)
def lda(
    context: typer.Context,
    table: flag.Table,
    label: flag.Label = None,
    columns: flag.Columns = None,
    ignore: flag.Ignore = None,
    merge_labels: flag.MergeLabels = False,
    impute: flag.Impute = None,
    output: flag.Output = None,
    page: flag.Page = None,
    plot: flag.Plot = None,
    biplot: flag.Biplot = False,
    ellipses: flag.Ellipses = False,
    axes: flag.PlotAxes = None,
    names: flag.Names = None,
    title: flag.Title = None,
    save: flag.Save = None,
    compact: flag.Compact = False,
    json: flag.Json = False,
    components: flag.Axes = None,
    shrinkage: flag.Shrinkage = None,
    shrinkage_target: flag.ShrinkageTarget = None,
    priors: flag.Priors = None,
    min_class_size: flag.MinClassSize = None,
    quadratic: flag.Quadratic = False,
    pooling: flag.Pooling = None,
    cv: flag.Cv = None,
    group: flag.Group = None,
    kernel: flag.Kernel = None,
    gamma: flag.Gamma = None,
    degree: flag.Degree = None,
    coef0: flag.Coef0 = None,
    nu: flag.Nu = None,
    rank: flag.Rank = None,
    standardize: flag.Standardize = None,
    delimiter: flag.Delimiter = None,
    decimal: flag.Decimal = None,
    encoding: flag.Encoding = Reading.encoding,
    skip_rows: flag.SkipRows = None,
    header: flag.Header = None,
    sheet: flag.Sheet = None,
    missing: flag.Missing = None,
    not_missing: flag.NotMissing = None,
    transpose: flag.Transpose = None,
    jobs: flag.Jobs = None,
    scheduler: flag.Scheduler = None,
    device: flag.Device = None,
) -> None:
    """Separate and predict classes with discriminant analysis.

    --label names the classes. The accuracy comes from rows left out of the fit, together with any
    copies of them. A row with no label is predicted.

    \b
    Examples:
      kernfold lda penguins.csv --label species --plot classes.png --biplot --ellipses
      kernfold lda penguins.csv --label species --report penguins.html
      kernfold lda wdbc.data --label 2 --ignore 1 --shrinkage cv -o result.csv
      kernfold lda spectra.csv --label oil --cv loo --group bottle -o result.csv
      kernfold lda letters.xlsx --label letter --kernel rbf --save letters.model
    """  # noqa: D301
    form = (delimiter, decimal, encoding, skip_rows, header, sheet)
    job = Job(
        Reading(table, *form, items(missing), items(not_missing), transpose),
        ColumnChoice(label, tuple(columns or ()), tuple(ignore or ()), merge_labels, impute, group),
        Outputs(
            output,
            plot,
            save,
            json,
            compact,
            page,
            PlotOptions(biplot, ellipses, axes, names, title),
        ),
        scheduler,
        device,
        context.obj,
    )
    with reporting(job.outputs) as report:
        if label is None:
            raise UsageError("lda needs the column of classes. Name it with --label.")
        if quadratic:
            others = {"kernel": kernel, "components": components, "min_class_size": min_class_size}
            refuse("does not go with --quadratic.", **others)
        else:
            refuse("needs --quadratic.", pooling=pooling)
        shrunk = value(shrinkage, "--shrinkage", "auto", "cv", "none")
        arguments = given(
            n_components=components,
            shrinkage=0 if shrunk == "none" else shrunk,
            shrinkage_target=word(shrinkage_target),
            priors=priors and [value(p, "--priors", "equal") for p in priors.split(",")],
            pooling=pooling,
            min_class_size=min_class_size,
            n_jobs=jobs,
        )
        more = given(degree=degree, coef0=coef0, rank=count(rank, "--rank", 1, "pivots", "auto"))
        if kernel is None:
            refuse("needs --kernel, such as --kernel rbf.", gamma=gamma, nu=nu, **more)
        else:
            refuse("does not go with --kernel.", shrinkage_target=shrinkage_target)
            arguments |= of_kernel(kernel, gamma, nu) | more
            if arguments.get("rank") == "auto":
                del arguments["rank"]  # The discriminant chooses its own unless it is given one.
        folds = count(cv, "--cv", 2, "folds", "loo")
        scaled = standardizes(standardize, arguments)
        from .lda import run

        run(job, arguments, quadratic, scaled, folds, report)


@app.command(cls=_Remembered)
def apply(
    context: typer.Context,
    model: flag.Model,
    table: flag.Table,
    label: flag.Label = None,
    columns: flag.Columns = None,
    ignore: flag.Ignore = None,
    merge_labels: flag.MergeLabels = False,
    output: flag.Output = None,
    page: flag.Page = None,
    plot: flag.Plot = None,
    biplot: flag.Biplot = False,
    ellipses: flag.Ellipses = False,
    axes: flag.PlotAxes = None,
    names: flag.Names = None,
    title: flag.Title = None,
    json: flag.Json = False,
    delimiter: flag.Delimiter = None,
    decimal: flag.Decimal = None,
    encoding: flag.Encoding = Reading.encoding,
    skip_rows: flag.SkipRows = None,
    header: flag.Header = None,
    sheet: flag.Sheet = None,
    missing: flag.Missing = None,
    not_missing: flag.NotMissing = None,
    transpose: flag.Transpose = None,
    jobs: flag.Jobs = None,
    scheduler: flag.Scheduler = None,
    device: flag.Device = None,
) -> None:
    """Score or classify new rows with a saved model.

    The model's columns are found by name, in any order. If they have other names in this table,
    list them with --columns in the model's order. The options that shaped its features, such as
    --missing and --impute, are repeated.

    \b
    Examples:
      kernfold apply penguins.model new.xlsx -o predicted.csv
      kernfold apply huge.model more.parquet -o - | head
    """  # noqa: D301
    form = (delimiter, decimal, encoding, skip_rows, header, sheet)
    job = Job(
        Reading(table, *form, items(missing), items(not_missing), transpose),
        ColumnChoice(label, tuple(columns or ()), tuple(ignore or ()), merge_labels),
        Outputs(
            output, plot, None, json, False, page, PlotOptions(biplot, ellipses, axes, names, title)
        ),
        scheduler,
        device,
        context.obj,
    )
    with reporting(job.outputs) as report:
        from .apply import run

        run(job, model, jobs, report)


@app.command()
def info(model: flag.Model, json: flag.Json = False) -> None:
    """Describe a saved model: its columns and what it found.

    \b
    Example:
      kernfold info penguins.model --json
    """  # noqa: D301
    with reporting(Outputs(json=json)) as report:
        from ..report.describe import run

        run(model, report)


@app.command()
def demo(plot: flag.Plot = Path("kernfold-demo.png"), json: flag.Json = False) -> None:
    """Fit half a million photo patches, and draw nested shells and handwritten digits.

    \b
    Example:
      kernfold demo --plot demo.png
    """  # noqa: D301
    outputs = Outputs(plot=plot, json=json)
    with reporting(outputs) as report:
        from .demo import run

        run(outputs, report)

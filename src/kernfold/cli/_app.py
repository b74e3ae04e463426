"""The commands. Each gathers its options, and only then imports the code that does its work."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .. import __version__
from . import _flags as flag
from ._options import Choice, Job, Outputs, Reading, UsageError
from ._report import reporting

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _given(**arguments: Any) -> dict[str, Any]:
    """Keep the arguments that the user gave, so that the estimators' defaults hold for the rest."""
    return {name: value for name, value in arguments.items() if value is not None}


def _word(text: str | None) -> str | None:
    return text and text.strip().lower()


def _value(text: str | None, name: str, *words: str) -> Any:
    """Read an option that takes a number or one of `words`."""
    if text is None or _word(text) in words:
        return _word(text)
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        others = f" or one of {', '.join(words)}" if words else ""
        raise UsageError(f"{name} must be a number such as 0.5{others}; got {text!r}.") from None


def _kernel_arguments(kernel: str, gamma: str | None) -> dict[str, Any]:
    if _word(kernel) == "precomputed":
        raise UsageError("--kernel precomputed is for Python. Name a kernel, such as --kernel rbf.")
    return {
        "kernel": _word(kernel),
        "gamma": _value(gamma or "scale", "--gamma", "scale", "auto", "search"),
    }


def _refuse(reason: str, **options: Any) -> None:
    for name in _given(**options):
        raise UsageError(f"--{name.replace('_', '-')} {reason}")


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


@app.command()
def kpca(
    table: flag.Table,
    label: flag.Label = None,
    columns: flag.Columns = None,
    ignore: flag.Ignore = None,
    merge_labels: flag.MergeLabels = False,
    output: flag.Output = None,
    plot: flag.Plot = None,
    save: flag.Save = None,
    compact: flag.Compact = False,
    json: flag.Json = False,
    components: flag.Components = "2",
    kernel: flag.Kernel = "rbf",
    gamma: flag.Gamma = None,
    degree: flag.Degree = None,
    coef0: flag.Coef0 = None,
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
    jobs: flag.Jobs = None,
    scheduler: flag.Scheduler = None,
    device: flag.Device = None,
) -> None:
    """Project the rows of a table with kernel PCA.

    Every column of numbers is a feature unless you say otherwise. The label only colours the
    plot and guides --gamma search.

    \b
    Examples:
      kernfold kpca penguins.csv --label species --ignore year --plot map.png
      kernfold kpca wine.csv -k 0.9 --gamma search -o scores.csv
      kernfold kpca huge.parquet --rank 500 -o scores.parquet --save huge.model
    """  # noqa: D301
    job = Job(
        Reading(table, delimiter, decimal, encoding, skip_rows, header, sheet),
        Choice(label, tuple(columns or ()), tuple(ignore or ()), merge_labels),
        Outputs(output, plot, save, json, compact),
        scheduler,
        device,
    )
    with reporting(job.outputs) as report:
        arguments = _kernel_arguments(kernel or "", gamma) | _given(
            n_components=_value(components, "-k"),
            degree=degree,
            coef0=coef0,
            rank=rank,
            eigen_solver=_word(solver),
            tol=tol,
            max_iter=max_iter,
            memory_limit=int(memory_limit) if (memory_limit or "").isdecimal() else memory_limit,  # type: ignore[arg-type]
            n_jobs=jobs,
        )
        from ._kpca import run

        run(job, arguments, standardize is not False, report)


@app.command()
def lda(
    table: flag.Table,
    label: flag.Label = None,
    columns: flag.Columns = None,
    ignore: flag.Ignore = None,
    merge_labels: flag.MergeLabels = False,
    output: flag.Output = None,
    plot: flag.Plot = None,
    save: flag.Save = None,
    compact: flag.Compact = False,
    json: flag.Json = False,
    components: flag.Axes = None,
    shrinkage: flag.Shrinkage = None,
    shrinkage_target: flag.ShrinkageTarget = None,
    priors: flag.Priors = None,
    quadratic: flag.Quadratic = False,
    pooling: flag.Pooling = None,
    kernel: flag.Kernel = None,
    gamma: flag.Gamma = None,
    degree: flag.Degree = None,
    coef0: flag.Coef0 = None,
    rank: flag.Rank = None,
    standardize: flag.Standardize = None,
    delimiter: flag.Delimiter = None,
    decimal: flag.Decimal = None,
    encoding: flag.Encoding = Reading.encoding,
    skip_rows: flag.SkipRows = None,
    header: flag.Header = None,
    sheet: flag.Sheet = None,
    jobs: flag.Jobs = None,
    scheduler: flag.Scheduler = None,
    device: flag.Device = None,
) -> None:
    """Separate and predict classes with discriminant analysis.

    --label names the classes. The accuracy comes from rows left out of the fit. A row with no
    label is predicted.

    \b
    Examples:
      kernfold lda penguins.csv --label species --plot classes.png
      kernfold lda wdbc.data --label 2 --ignore 1 --shrinkage cv -o result.csv
      kernfold lda letters.xlsx --label letter --kernel rbf --save letters.model
    """  # noqa: D301
    job = Job(
        Reading(table, delimiter, decimal, encoding, skip_rows, header, sheet),
        Choice(label, tuple(columns or ()), tuple(ignore or ()), merge_labels),
        Outputs(output, plot, save, json, compact),
        scheduler,
        device,
    )
    with reporting(job.outputs) as report:
        if label is None:
            raise UsageError("lda needs the column of classes. Name it with --label.")
        if quadratic:
            _refuse("does not go with --quadratic.", kernel=kernel, components=components)
        else:
            _refuse("needs --quadratic.", pooling=pooling)
        shrunk = _value(shrinkage, "--shrinkage", "auto", "cv", "none")
        arguments = _given(
            n_components=components,
            shrinkage=0 if shrunk == "none" else shrunk,
            shrinkage_target=_word(shrinkage_target),
            priors=priors and [_value(p, "--priors", "equal") for p in priors.split(",")],
            pooling=pooling,
            n_jobs=jobs,
        )
        of_kernel = _given(degree=degree, coef0=coef0, rank=rank)
        if kernel is None:
            _refuse("needs --kernel, such as --kernel rbf.", gamma=gamma, **of_kernel)
        else:
            _refuse("does not go with --kernel.", shrinkage_target=shrinkage_target)
            arguments |= _kernel_arguments(kernel, gamma) | of_kernel
        from ._lda import run

        scaled = kernel is not None if standardize is None else standardize
        run(job, arguments, quadratic, scaled, report)


@app.command()
def apply(
    model: flag.Model,
    table: flag.Table,
    label: flag.Label = None,
    columns: flag.Columns = None,
    ignore: flag.Ignore = None,
    output: flag.Output = None,
    plot: flag.Plot = None,
    json: flag.Json = False,
    delimiter: flag.Delimiter = None,
    decimal: flag.Decimal = None,
    encoding: flag.Encoding = Reading.encoding,
    skip_rows: flag.SkipRows = None,
    header: flag.Header = None,
    sheet: flag.Sheet = None,
    jobs: flag.Jobs = None,
    scheduler: flag.Scheduler = None,
    device: flag.Device = None,
) -> None:
    """Score or classify new rows with a saved model.

    The model's columns are found by name, in any order. If they have other names in this table,
    list them with --columns in the model's order.

    \b
    Examples:
      kernfold apply penguins.model new.xlsx -o predicted.csv
      kernfold apply huge.model more.parquet -o - | head
    """  # noqa: D301
    job = Job(
        Reading(table, delimiter, decimal, encoding, skip_rows, header, sheet),
        Choice(label, tuple(columns or ()), tuple(ignore or ())),
        Outputs(output, plot, None, json),
        scheduler,
        device,
    )
    with reporting(job.outputs) as report:
        from ._apply import run

        run(job, model, jobs, report)


@app.command()
def info(model: flag.Model, json: flag.Json = False) -> None:
    """Describe a saved model: its columns and what it found.

    \b
    Example:
      kernfold info penguins.model --json
    """  # noqa: D301
    with reporting(Outputs(json=json)) as report:
        from ._describe import run

        run(model, report)


@app.command()
def demo(plot: flag.Plot = Path("kernfold-demo.png"), json: flag.Json = False) -> None:
    """Fit and draw handwritten digits and a large Swiss roll.

    \b
    Example:
      kernfold demo --plot demo.png
    """  # noqa: D301
    outputs = Outputs(plot=plot, json=json)
    with reporting(outputs) as report:
        from ._demo import run

        run(outputs, report)

"""The commands. Each gathers its options, and only then imports the code that does its work."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand, TyperOption

from ... import __version__
from ..errors import UsageError
from ..options import shared
from ..options.arguments import (
    composition_arguments,
    constrained_arguments,
    count_or_word,
    detector_arguments,
    discriminant_arguments,
    given,
    kernel_pca_arguments,
    refuse,
    size,
    word,
)
from ..options.groups import Group, with_groups
from ..options.job import ColumnChoice, Compute, Job, KernelOptions, Outputs, Reading
from ..options.ordination import DesignOptions, design_options
from ..report.paths import command_of
from ..report.report import reporting

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


class _QuotedCommand(TyperCommand):
    """A command that keeps its command line in the context, for the page to quote."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_path = {
            spelling: option.metavar in shared.FILE_METAVARS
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
      kernfold monitor normal.csv today.csv --report alarms.html
    """  # noqa: D301
    if version:
        typer.echo(f"kernfold {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
        raise typer.Exit


@app.command(cls=_QuotedCommand)
@with_groups
def kpca(
    context: typer.Context,
    *,
    choice: Annotated[ColumnChoice, Group(shared.columns_to_fit)],
    outputs: Annotated[Outputs, Group(shared.outputs_of_a_fit)],
    components: Annotated[
        str | None,
        Option(
            "-k",
            "--components",
            metavar="N",
            help="The number of components, or the share of the variance that they must explain, "
            "such as 0.9. The default is 2.",
        ),
    ] = None,
    distance: Annotated[
        str | None,
        Option(
            metavar="METRIC",
            help="Find principal coordinates, with this distance in place of a kernel: braycurtis, "
            "jaccard, hellinger, aitchison, euclidean, cityblock or another of SciPy's names. Give "
            "precomputed if the table is a square matrix of distances.",
        ),
    ] = None,
    pseudocount: Annotated[
        float | None,
        Option(metavar="NUMBER", help="With --distance aitchison, add this to every cell."),
    ] = None,
    relative: Annotated[
        bool, Option("--relative", help="Take each row as shares of its total.")
    ] = False,
    design: Annotated[DesignOptions, Group(design_options)],
    kernel: Annotated[KernelOptions, Group(shared.kernel_options)],
    solver: Annotated[
        str | None, Option(metavar="NAME", help="The eigensolver: auto, dense, lanczos or power.")
    ] = None,
    tol: Annotated[
        float | None,
        Option(
            metavar="NUMBER",
            help="The error to reach, relative to the largest eigenvalue. The default is 1e-10, or "
            "1e-4 with --rank auto.",
        ),
    ] = None,
    max_iter: Annotated[
        int | None,
        Option(metavar="N", help="The most times that the solver multiplies by the kernel matrix."),
    ] = None,
    memory_limit: Annotated[
        str | None, Option(metavar="SIZE", help="The most memory for the fit, such as 2GB.")
    ] = None,
    reading: Annotated[Reading, Group(shared.reading_options)],
    compute: Annotated[Compute, Group(shared.compute_options)],
) -> None:
    """Project the rows of a table with kernel PCA.

    By default every column of numbers is a feature, except row numbers and IDs. --label is
    optional: it only colours the plot and guides --gamma search.

    \b
    Examples:
      kernfold kpca penguins.csv --label species --ignore year --plot map.png
      kernfold kpca wine.csv -k 0.9 --gamma search -o scores.csv
      kernfold kpca species.csv --distance braycurtis --plot sites.png
      kernfold kpca species.csv --distance braycurtis --metadata sites.csv --test soil,depth
      kernfold kpca huge.parquet --rank auto -o scores.parquet --save huge.model
    """  # noqa: D301
    job = Job(reading, replace(choice, relative=relative), outputs, compute, context.obj)
    with reporting(outputs) as report:
        design.check()
        arguments = kernel_pca_arguments(kernel, distance, components, outputs.plot_options)
        arguments |= given(
            eigen_solver=word(solver),
            tol=tol,
            max_iter=max_iter,
            memory_limit=size(memory_limit),
            n_jobs=compute.jobs,
        )
        metric = arguments.get("distance")
        arguments |= composition_arguments(metric, pseudocount, relative, choice.impute)
        if design.constrain:
            arguments = constrained_arguments(arguments, components)
        from .kpca import run

        run(job, arguments, kernel.standardize, design, report)


@app.command(cls=_QuotedCommand)
@with_groups
def lda(
    context: typer.Context,
    *,
    choice: Annotated[ColumnChoice, Group(shared.columns_to_fit)],
    outputs: Annotated[Outputs, Group(shared.outputs_of_a_fit)],
    components: Annotated[
        int | None,
        Option("-k", "--components", metavar="N", help="The number of axes. The default is all."),
    ] = None,
    shrinkage: Annotated[
        str | None,
        Option(
            metavar="VALUE",
            help="Regularise the covariance, which helps when there are few rows for each feature: "
            "a weight from 0 to 1, auto (Ledoit and Wolf's rule), cv (cross-validation) or none. "
            "The default is none, or cv with --kernel.",
        ),
    ] = None,
    shrinkage_target: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What to shrink towards: identity, or diagonal for features in mixed units.",
        ),
    ] = None,
    priors: Annotated[
        str | None,
        Option(
            metavar="P,Q",
            help="The prior probability of each class, in sorted order, or the word equal. The "
            "default is each class's share of the rows.",
        ),
    ] = None,
    min_class_size: Annotated[
        int | None,
        Option(metavar="N", help="Give 1 to allow a class of a single row. The default is 2."),
    ] = None,
    quadratic: Annotated[
        bool, Option("--quadratic", help="Give each class its own covariance (QDA).")
    ] = False,
    pooling: Annotated[
        float | None,
        Option(
            metavar="NUMBER",
            help="With --quadratic, the weight of the pooled covariance: from 0 (QDA) to 1 (LDA).",
        ),
    ] = None,
    cv: Annotated[
        str | None,
        Option(
            metavar="N|loo",
            help="Cross-validate in N folds, or with loo leave out one row at a time. The result "
            "gains the column held_out.",
        ),
    ] = None,
    group: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="A column of subjects, sites or batches. Cross-validation holds out the rows of "
            "each together. Letter case and spaces are ignored.",
        ),
    ] = None,
    kernel: Annotated[KernelOptions, Group(shared.kernel_options)],
    reading: Annotated[Reading, Group(shared.reading_options)],
    compute: Annotated[Compute, Group(shared.compute_options)],
) -> None:
    """Separate and predict classes with discriminant analysis.

    --label names the column of classes. The accuracy is measured on rows that are held out of the
    fit, together with any copies of them. A row with no label is not fitted, and gets a prediction.

    \b
    Examples:
      kernfold lda penguins.csv --label species --plot classes.png --biplot --ellipses
      kernfold lda penguins.csv --label species --report penguins.html
      kernfold lda wdbc.data --label 2 --ignore 1 --shrinkage cv -o result.csv
      kernfold lda spectra.csv --label oil --cv loo --group bottle -o result.csv
      kernfold lda letters.xlsx --label letter --kernel rbf --save letters.model
    """  # noqa: D301
    job = Job(reading, replace(choice, group=group), outputs, compute, context.obj)
    with reporting(outputs) as report:
        if choice.label is None:
            raise UsageError("lda needs the column of classes. Name it with --label.")
        if quadratic:
            refuse(
                "does not go with --quadratic.",
                kernel=kernel.kernel,
                components=components,
                min_class_size=min_class_size,
            )
        else:
            refuse("needs --quadratic.", pooling=pooling)
        arguments = discriminant_arguments(kernel, shrinkage, shrinkage_target, priors)
        arguments |= given(
            n_components=components,
            pooling=pooling,
            min_class_size=min_class_size,
            n_jobs=compute.jobs,
        )
        folds = count_or_word(cv, "--cv", least=2, other="loo")
        from .lda import run

        run(job, arguments, quadratic, kernel.standardize, folds, report)


@app.command(cls=_QuotedCommand)
@with_groups
def monitor(
    context: typer.Context,
    *,
    reading: Annotated[Reading, Group(shared.reading_options)],
    new: Annotated[
        Path | None, typer.Argument(metavar="NEW", help="The rows to judge, in the same form.")
    ] = None,
    new_sheet: Annotated[
        str | None, Option(metavar="NAME", help="The sheet of NEW, if it differs from --sheet.")
    ] = None,
    false_alarm_rate: Annotated[
        str | None,
        Option(
            metavar="RATE", help="The share of normal rows to flag. The default is 0.01, or 1%."
        ),
    ] = None,
    lags: Annotated[
        int | None,
        Option(metavar="N", help="For a process in time, judge each row with the N before it."),
    ] = None,
    group: Annotated[
        str | None,
        Option(
            metavar="COL",
            help="A column of batches or subjects. The rows of each are left out together when "
            "the limit is set.",
        ),
    ] = None,
    choice: Annotated[ColumnChoice, Group(shared.columns_to_fit)],
    outputs: Annotated[Outputs, Group(shared.outputs_of_a_detector)],
    statistic: Annotated[
        str | None,
        Option(metavar="NAME", help="What to watch: auto (the default), error, t2 or both."),
    ] = None,
    components: Annotated[
        str | None,
        Option(
            "-k",
            "--components",
            metavar="N",
            help="Watch the error of so many components, or of this share of the variance.",
        ),
    ] = None,
    kernel: Annotated[KernelOptions, Group(shared.kernel_options)],
    compute: Annotated[Compute, Group(shared.compute_options)],
) -> None:
    """Learn the normal rows in TABLE, and flag the rows in NEW that are unlike them.

    Keep the rows in time order if they have one. The result gives each row's margin, which is
    negative for an alarm, and the feature that is most to blame. Without NEW, the outliers of TABLE
    itself are flagged.

    \b
    Examples:
      kernfold monitor normal.csv today.csv -o alarms.csv --report alarms.html
      kernfold monitor normal.csv --lags 2 --false-alarm-rate 0.5% --save plant.model
    """  # noqa: D301
    job = Job(reading, replace(choice, group=group), outputs, compute, context.obj)
    with reporting(outputs) as report:
        if new is None:
            refuse("needs a second table.", new_sheet=new_sheet)
        arguments = detector_arguments(kernel, components, false_alarm_rate)
        arguments |= given(statistic=word(statistic), lags=lags, n_jobs=compute.jobs)
        from .monitor import run

        run(job, new, new_sheet, arguments, kernel.standardize, report)


@app.command(cls=_QuotedCommand)
@with_groups
def apply(
    context: typer.Context,
    model: shared.ModelFile,
    choice: Annotated[ColumnChoice, Group(shared.columns_to_score)],
    outputs: Annotated[Outputs, Group(shared.outputs_with_a_scatter_plot)],
    reading: Annotated[Reading, Group(shared.reading_options)],
    compute: Annotated[Compute, Group(shared.compute_options)],
) -> None:
    """Score or classify new rows with a saved model.

    The model's columns are found by name, in any order. If they have other names in this table,
    list them with --columns in the model's order. The model remembers how its features were read,
    so options such as --missing and --impute need not be given again.

    \b
    Examples:
      kernfold apply penguins.model new.xlsx -o predicted.csv
      kernfold apply huge.model more.parquet -o - | head
    """  # noqa: D301
    job = Job(reading, choice, outputs, compute, context.obj)
    with reporting(outputs) as report:
        from .apply import run

        run(job, model, report)


@app.command()
def info(model: shared.ModelFile, json: shared.Json = False) -> None:
    """Describe a saved model: its columns and what it found.

    \b
    Example:
      kernfold info penguins.model --json
    """  # noqa: D301
    with reporting(Outputs(json=json)) as report:
        from .info import run

        run(model, report)


@app.command()
def demo(plot: shared.PlotFile = Path("kernfold-demo.png"), json: shared.Json = False) -> None:
    """Fit and draw some example data, with no file needed.

    The data is half a million photo patches, nested shells, a Swiss roll and handwritten digits.

    \b
    Example:
      kernfold demo --plot demo.png
    """  # noqa: D301
    outputs = Outputs(plot=plot, json=json)
    with reporting(outputs) as report:
        from .demo import run

        run(outputs, report)

"""The commands. Each option of `analyze` is a keyword of `eigenlens.analyze`."""

import atexit
import gc
import json
import sys
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import click

from eigenlens import __version__, analyze, check, evaluate
from eigenlens.analysis.compression import TYPES, Compression
from eigenlens.analysis.methods import METHODS
from eigenlens.analysis.transform import Job, write_rebuilt, write_scores
from eigenlens.cli import options
from eigenlens.cli.interrupts import Stopped, ending_cleanly, interruptible
from eigenlens.engine.rank_rules import NAMES
from eigenlens.errors import EigenlensError, printable, quoted
from eigenlens.io.dataset import Roles
from eigenlens.io.table import ReadOptions
from eigenlens.io.writers import checked_output, checked_target, names_folder
from eigenlens.methods import rotation
from eigenlens.model.model_file import read_model
from eigenlens.model.onnx_graph import write_onnx
from eigenlens.present.scene import in_reading_order
from eigenlens.present.summary import BAR
from eigenlens.support.messages import Decision, flag_wording, worded
from eigenlens.support.progress import showing
from eigenlens.support.standard_streams import checked_streams
from eigenlens.support.text import counted

T = TypeVar("T")

ROWS_FLAGGED = 3  # 1 is an error, and 2 a bad option
_PLAIN_SIGNS = {BAR: "#", "²": "2", "η": "eta", "χ": "chi", "±": "+-", "…": "...", "\u200e": ""}


class _Commands(click.Group):
    command_class = options.Command

    def main(self, *args: Any, **options: Any) -> Any:
        """Run a command, or print help, with options worded as flags and the streams guarded."""
        with checked_streams(), ending_cleanly(), flag_wording():
            try:
                return super().main(*args, **options)
            except EigenlensError as error:  # standard output failed, outside `_run`
                click.ClickException(str(error)).show()
                sys.exit(1)


def _not_standard_output(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    if path == "-":
        raise click.BadParameter("name a file, as the findings go to standard output.")
    return path


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="eigenlens")
def main() -> None:
    """Principal component analysis that is right by default.

    Start with: eigenlens analyze data.csv
    """
    atexit.register(gc.freeze)  # or Python would spend a tenth of a second sorting its garbage
    gc.set_threshold(50_000, 10, 1000)  # imports and wide tables make many objects, and no garbage
    bytes(2**25 - 2**13)  # once it has freed so much, glibc reuses the memory of chunks of text


@main.command("analyze", cls=options.AnalyzeCommand, short_help="Run a PCA, and explain it.")
@options.files
@click.option(
    "--method",
    type=click.Choice(list(METHODS), case_sensitive=False),
    help="famd takes numbers and categories, mca categories, and ca a table of counts. "
    "kernel finds curved structure, and sparse gives each component few columns.  "
    "[default: pca, unless the table has categories and fewer than two numeric columns]",
)
@click.option(
    "--gamma",
    type=float,
    help="The RBF kernel's gamma. A larger one sees finer detail.  "
    "[default: 1 / the median squared distance]",
)
@click.option(
    "--landmarks",
    type=int,
    metavar="N",
    help="Approximate the kernel from N random rows. It is exact if N covers all the rows.  "
    "[default: exact up to 10000 rows, and then 1000]",
)
@click.option(
    "-k",
    callback=options.parse_k,
    metavar="K",
    help="Components to keep: a count, the fraction of the variance to explain, or a rule: "
    f"{', '.join(NAMES)}.  [default: auto, those that stand above noise]",
)
@click.option(
    "--nonzeros",
    type=int,
    multiple=True,
    callback=lambda _, __, counts: (counts if len(counts) > 1 else counts[0]) if counts else None,
    metavar="N",
    help="The number of columns in each sparse component. Repeat it to give each component its "
    "own.  [default: chosen from the data]",
)
@options.preprocess
@options.scale
@options.roles
@options.include
@click.option(
    "--categorical",
    multiple=True,
    metavar="COLUMN",
    help="A column whose numbers are codes for categories.",
)
@click.option(
    "--metadata",
    metavar="FILE",
    help="A table of supplementary columns, such as a sample sheet, joined to the rows by id.",
)
@click.option("--weight", metavar="COLUMN", help="The column of row weights.")
@click.option(
    "--missing",
    type=options.MISSING,
    default="impute",
    help="Impute missing values by EM (the default), leave their rows out, or stop.",
)
@click.option("--transpose", is_flag=True, help="Analyse a table whose samples are its columns.")
@click.option(
    "--covariance",
    type=int,
    metavar="ROWS",
    help="Read the input as the correlation or covariance matrix of this many rows. "
    "Give 0 if it only looks like one.",
)
@click.option(
    "--supplementary-rows",
    multiple=True,
    metavar="ROWS",
    help="Rows to project but not fit, given as ids, numbers from 1, or ranges such as 38-41.",
)
@click.option(
    "--ddof",
    type=int,
    default=1,
    help="Variances divide by the number of rows minus this. FactoMineR uses 0.  [default: 1]",
)
@click.option(
    "--robust", is_flag=True, help="Keep outliers from distorting the components, by ROBPCA."
)
@options.alpha
@click.option(
    "--rotate",
    type=click.Choice(rotation.METHODS, case_sensitive=False),
    help="Also give rotated loadings and scores, which are easier to name.",
)
@click.option("--bootstrap", type=int, metavar="N", help="Give 95% intervals, from N resamples.")
@click.option("--thorough", is_flag=True, help="Run every rule and test, however large the data.")
@click.option("--report", metavar="FILE.html", help="Write an interactive HTML report.")
@click.option(
    "--report-cells/--no-report-cells",
    default=True,
    help="Whether the report includes the table's values.  [default: it does]",
)
@click.option("--plots", metavar="DIR", help="Write every figure, as PNG.")
@click.option("--tables", metavar="DIR", help="Write every result table, as CSV.")
@click.option(
    "--scores",
    metavar="OUT",
    callback=_not_standard_output,
    help="Write the scores, in the format of its extension.",
)
@click.option("--model", metavar="OUT", help="Save the model, for use on new rows.")
@options.as_json
@options.reading
@click.option(
    "--scheduler", metavar="ADDRESS", help="Read and reduce the files on this Dask cluster."
)
def analyze_command(files: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Run a PCA of a table, and print what its components mean.

    FILE is a file, a folder, a glob, or - for standard input. Several files are read as one table.
    No option is needed: the output lists each choice made, and the option that changes it.

    \b
    Examples:
      eigenlens analyze data.csv
      eigenlens analyze data.csv -k 3 --label site --report report.html
    """
    _print(_run(lambda: _text(analyze(files, **given), as_json)))


@main.command("transform", short_help="Score new rows with a saved model.")
@options.output
@click.option(
    "--dtype",
    type=click.Choice(TYPES, case_sensitive=False),
    help="Store the scores in this type, and print the ratio of bytes and the error.",
)
@options.applying
def transform_command(dtype: str | None, **given: Any) -> None:
    """Write the scores of new rows on a saved MODEL, with their ids and labels."""

    def compress(job: Job, output: str) -> int:
        compression = Compression(job.fitted, str(dtype), output)
        rows = write_scores(job, output, compression)
        job.notes.extend(compression.notes(job.data, given["model"]))
        return rows

    _apply(write_scores if dtype is None else compress, **given)


@main.command("reconstruct", short_help="Rebuild rows from their scores, or denoise them.")
@options.output
@options.applying
@click.option(
    "--from",
    "kind",
    type=click.Choice(["scores", "rows"], case_sensitive=False),
    help="Whether the input holds scores or raw rows.  [default: judged by its columns]",
)
def reconstruct_command(kind: str | None, **given: Any) -> None:
    """Write rows as a saved MODEL reconstructs them, in their own units, from scores or raw rows.

    From raw rows, this removes noise. For a model of pictures, OUT may be a new folder.
    """
    _apply(partial(write_rebuilt, given=kind), **given)


@main.command("check", short_help="Find the outliers among new rows.")
@options.alpha
@click.option(
    "--diagnostics",
    metavar="OUT",
    callback=_not_standard_output,
    help="Write each row's T2, Q and their limits, in the format of its extension.",
)
@options.as_json
@options.applying
def check_command(model: str, files: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Print the new rows that are outliers under a saved MODEL, and the columns that contribute.

    The exit status is 3 if any row is flagged, or has too few values to be checked.
    """
    result = _run(lambda: check(model, files, **given))
    _print_notes(result.notes)
    _print(_text(result, as_json))
    sys.exit(ROWS_FLAGGED if result.outliers or result.unchecked else 0)


@main.command("evaluate", short_help="Test whether PCA helps to predict a column.")
@options.files
@click.option("--target", required=True, metavar="COLUMN", help="The column to predict.")
@click.option(
    "--task",
    type=click.Choice(["auto", "classification", "regression"], case_sensitive=False),
    default="auto",
    help="auto, the default, classifies a target of text or of up to 20 distinct whole numbers.",
)
@click.option("--scoring", metavar="NAME", help="A scikit-learn scorer, such as f1_macro.")
@click.option(
    "--cv",
    type=click.IntRange(2),
    default=5,
    metavar="N",
    help="The number of folds.  [default: 5]",
)
@click.option(
    "--groups",
    metavar="COLUMN",
    help="Keep rows that have the same value in this column in one fold.",
)
@click.option("--rows", type=click.IntRange(1), metavar="N", help="Use a random sample of N rows.")
@options.preprocess
@options.scale
@options.roles
@options.include
@options.as_json
@options.reading
def evaluate_command(files: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Print whether PCA helps a linear model to predict a column."""
    _print(_run(lambda: _text(evaluate(files, **given), as_json)))


@main.command("export", short_help="Convert a saved model to ONNX.")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FILE.onnx", help="The file to write.")
@click.option(
    "--dtype",
    type=click.Choice(TYPES[:2], case_sensitive=False),
    help="The type of the graph's input and output.  [default: the model's]",
)
def export_command(model: str, output: str, dtype: str | None) -> None:
    """Write a saved MODEL's transform as an ONNX graph."""
    if not output.lower().endswith(".onnx"):
        raise click.BadParameter("end its name with .onnx.", param_hint="-o")
    with warnings.catch_warnings(record=True) as caveats:
        warnings.simplefilter("always", UserWarning)
        _run(lambda: write_onnx(checked_target(output, model), read_model(model)[0], dtype))
    _print_notes([f"Wrote {quoted(output)}.", *(str(each.message) for each in caveats)])


def _apply(
    write: Callable[[Job, str], int],
    model: str,
    files: tuple[str, ...],
    output: str,
    missing: str | None,
    id: str | None,
    label: tuple[str, ...],
    exclude: tuple[str, ...],
    **reading: Any,
) -> None:
    notes: list[Decision] = []

    def work() -> int:
        if not names_folder(output):
            checked_output(output, files, model)
        fitted = read_model(model)[0]
        fitted = fitted.using(missing=missing or fitted.parameters.missing)
        return write(
            Job(fitted, files, Roles(id, label, exclude), ReadOptions(**reading), notes), output
        )

    rows = _run(work)
    wrote = f"Wrote {counted(rows, 'row')}" + f" to {quoted(output)}" * (output != "-") + "."
    _print_notes([*(each.worded(flags=True) for each in notes), wrote])


def _run(work: Callable[[], T]) -> T:
    """Run a command's work, and turn whatever goes wrong into one message and an exit status."""
    try:
        with showing(sys.stderr.isatty()):
            return interruptible(work)
    except EigenlensError as error:
        message = worded(error.args, flags=True)
    except MemoryError:
        message = "Memory ran out. Try a smaller -k, or fewer rows."
    except (BrokenPipeError, Stopped):
        raise
    except BaseException as error:  # a panic in Polars is no Exception
        message = f"eigenlens failed with {error!r}. Please report this, with the options used."
    raise click.ClickException(in_reading_order(printable(message)))


def _text(result: Any, as_json: bool) -> str:
    return json.dumps(result.to_dict()) if as_json else str(result)


def _print_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        _print(in_reading_order(printable(note)), to_errors=True)


def _print(text: str, *, to_errors: bool = False) -> None:
    """Print text, with plain stand-ins for the signs that the terminal's encoding lacks."""
    encoding = (sys.stderr if to_errors else sys.stdout).encoding or "ascii"
    for sign, plain in _PLAIN_SIGNS.items():
        if not sign.encode(encoding, "ignore"):
            text = text.replace(sign, plain)
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=to_errors)

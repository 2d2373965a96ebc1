"""The commands. Each option of `analyze` is a keyword of `eigenlens.analyze`."""

import atexit
import gc
import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

from eigenlens import __version__, analyze, check, load, rotation
from eigenlens.analysis.applying import Job, write_rebuilt, write_scores
from eigenlens.analysis.dataset import Roles
from eigenlens.analysis.summary import BAR
from eigenlens.cli import options
from eigenlens.cli.interrupts import Stopped, interruptible, stop_now
from eigenlens.errors import EigenlensError, printable
from eigenlens.progress import showing
from eigenlens.rules import NAMES
from eigenlens.scaling import METHODS
from eigenlens.tables.table import ReadOptions
from eigenlens.tables.writing import checked_output

T = TypeVar("T")

ROWS_FLAGGED = 3  # 1 is an error, and 2 a bad option


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="eigenlens")
def main() -> None:
    """Principal component analysis that is right by default."""
    atexit.register(gc.freeze)  # or Python would spend a tenth of a second sorting its garbage


@main.command("analyze")
@options.files
@click.option(
    "-k",
    callback=options.count_or_share,
    metavar="K",
    help=f"Components to keep: a count, a share of the variance, or a rule: {', '.join(NAMES)}.  "
    "[default: 0.95]",
)
@click.option(
    "--scale",
    type=click.Choice(["auto", "none", *METHODS], case_sensitive=False),
    default="auto",
    help="What each column is divided by. auto is std for a table, none for a bare array.",
)
@options.roles
@click.option("--include", multiple=True, metavar="COLUMN", help="Analyse it, whatever it seems.")
@click.option("--weight", metavar="COLUMN", help="The column of row weights.")
@click.option(
    "--missing",
    type=options.MISSING,
    default="impute",
    help="Fill missing cells in (the default), leave their rows out, or stop.",
)
@click.option("--transpose", is_flag=True, help="The examples are stored as columns.")
@click.option(
    "--supplementary-rows",
    multiple=True,
    metavar="ROWS",
    help="Place them on the axes, unfitted: numbers from 1, ranges such as 38-41, or ids.",
)
@click.option(
    "--ddof", type=int, default=1, help="1 divides by m - 1, and 0 by m as FactoMineR does."
)
@click.option("--robust", is_flag=True, help="Keep odd rows from bending the axes, by ROBPCA.")
@options.alpha
@click.option(
    "--rotate",
    type=click.Choice(rotation.METHODS, case_sensitive=False),
    help="Also give the loadings rotated, so that they are easier to name.",
)
@click.option("--bootstrap", type=int, metavar="N", help="Give 95% intervals, from N resamples.")
@click.option("--thorough", is_flag=True, help="Run every rule and test, however large the data.")
@click.option("--report", metavar="FILE.html", help="Write one page of findings and pictures.")
@click.option("--plots", metavar="DIR", help="Write every figure, as PNG.")
@click.option("--tables", metavar="DIR", help="Write every table of the findings, as CSV.")
@click.option("--scores", metavar="OUT", help="Write the scores, in the format of its extension.")
@click.option("--model", metavar="OUT", help="Save the model, for use on new rows.")
@options.as_json
@options.reading
@click.option(
    "--scheduler", metavar="ADDRESS", help="Read and reduce the files on this Dask cluster."
)
def analyze_command(files: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Print the principal components of a table: files, folders, globs, or - for standard input."""
    if given["scores"] == "-":
        raise click.BadParameter(
            "name a file, as the findings go to standard output.", param_hint="--scores"
        )

    def findings() -> str:
        result = analyze(files, **given)
        return json.dumps(result.to_dict()) if as_json else str(result)

    _print(_run(findings))


@main.command("transform")
@options.output
@options.applying
def transform_command(**given: Any) -> None:
    """Write the scores of new rows on a saved MODEL, with their ids and labels."""
    _apply(write_scores, **given)


@main.command("reconstruct")
@options.output
@options.applying
@click.option(
    "--from",
    "kind",
    type=click.Choice(["scores", "rows"], case_sensitive=False),
    help="What the input holds.  [default: as its columns show]",
)
def reconstruct_command(kind: str | None, **given: Any) -> None:
    """Write rows as a saved MODEL rebuilds them, in their own units, from scores or raw rows."""
    _apply(partial(write_rebuilt, given=kind), **given)


@main.command("check")
@options.alpha
@options.as_json
@options.applying
def check_command(model: str, files: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Print the new rows that do not fit a saved MODEL, and why. If any, the exit status is 3."""
    result = _run(lambda: check(model, files, **given))
    if result.notes:
        _print("\n".join(map(printable, result.notes)), to_errors=True)
    _print(json.dumps(result.to_dict()) if as_json else str(result))
    sys.exit(ROWS_FLAGGED if result.outliers else 0)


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
    notes: list[str] = []

    def work() -> int:
        checked_output(output, files, model)
        pca = load(model)
        pca.missing = missing or pca.missing
        return write(
            Job(pca, files, Roles(id, label, exclude), ReadOptions(**reading), notes), output
        )

    rows = _run(work)
    notes.append(
        f"Wrote {rows:,} row{'s' * (rows != 1)}" + f" to {output!r}" * (output != "-") + "."
    )
    _print("\n".join(map(printable, dict.fromkeys(notes))), to_errors=True)


def _run(work: Callable[[], T]) -> T:
    """Whatever goes wrong, the user gets one sentence and a status."""
    try:
        with showing(sys.stderr.isatty()):
            return interruptible(work)
    except (KeyboardInterrupt, Stopped) as reason:
        stop_now(reason)
    except EigenlensError as error:
        message = str(error)
    except MemoryError:
        message = "Memory ran out. Try a smaller -k, or fewer rows."
    except BrokenPipeError:
        raise
    except BaseException as error:  # a panic in Polars is no Exception
        message = f"eigenlens failed with {error!r}. Please report this, with the options used."
    raise click.ClickException(printable(message))


def _print(text: str, *, to_errors: bool = False) -> None:
    encoding = (sys.stderr if to_errors else sys.stdout).encoding or "ascii"
    if not BAR.encode(encoding, "ignore"):
        text = text.replace(BAR, "#")
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=to_errors)

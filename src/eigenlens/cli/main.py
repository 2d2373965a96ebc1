"""The command's options. Each is a keyword of `eigenlens.analyze`."""

import json
import sys
from typing import Any

import click

from eigenlens import __version__, analyze
from eigenlens.analysis.summary import BAR
from eigenlens.cli.interrupts import interruptible, stop_now
from eigenlens.errors import EigenlensError, printable
from eigenlens.progress import showing
from eigenlens.scaling import METHODS
from eigenlens.tables.writing import checked_output


def _count_or_share(context: click.Context, option: click.Parameter, text: str | None) -> object:
    if text is None or text.lower() == "mle":
        return text and "mle"
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    except ValueError:
        raise click.BadParameter(
            "give a count (3), a share of the variance (0.9), or mle."
        ) from None


def _separator(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    return "\t" if text in ("tab", "\\t") else text


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="eigenlens")
def main() -> None:
    """Principal component analysis that is right by default."""


@main.command("analyze")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "-k",
    callback=_count_or_share,
    metavar="K",
    help="Components to keep: a count, a share of the variance, or mle.  [default: 0.95]",
)
@click.option(
    "--scale",
    type=click.Choice(["auto", "none", *METHODS], case_sensitive=False),
    default="auto",
    help="What each column is divided by. auto is std for a table, none for a bare array.",
)
@click.option("--id", metavar="COLUMN", help="The column that names each row.")
@click.option("--label", multiple=True, metavar="COLUMN", help="Carry it along, unanalysed.")
@click.option("--exclude", multiple=True, metavar="COLUMN", help="Leave it out.")
@click.option("--include", multiple=True, metavar="COLUMN", help="Analyse it, whatever it seems.")
@click.option("--weight", metavar="COLUMN", help="The column of row weights.")
@click.option(
    "--missing",
    type=click.Choice(["error", "drop"], case_sensitive=False),
    default="error",
    help="Stop at a missing cell (the default), or leave its row out.",
)
@click.option("--transpose", is_flag=True, help="The examples are stored as columns.")
@click.option("--scores", metavar="OUT", help="Write the scores (.csv, .tsv, .parquet or .npy).")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
@click.option("--sep", callback=_separator, metavar="CHAR", help="The separator, or tab.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--header/--no-header", default=None, help="Whether the first row holds names.")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Read and reduce the files on this Dask cluster."
)
def analyze_command(
    files: tuple[str, ...], as_json: bool, scores: str | None, **options: Any
) -> None:
    """Print the principal components of a table: CSV, Parquet or .npy files, folders or globs."""
    try:
        if scores is not None:
            checked_output(scores, files)
        with showing(sys.stderr.isatty()):
            result = interruptible(lambda: analyze(files, **options))
            if scores is not None:
                result.write_scores(scores)
        text = json.dumps(result.to_dict()) if as_json else str(result)
    except KeyboardInterrupt:
        stop_now()
    except EigenlensError as error:
        raise click.ClickException(printable(str(error))) from None
    except MemoryError:
        raise click.ClickException("Memory ran out. Try a smaller -k, or fewer rows.") from None
    except Exception as error:
        raise click.ClickException(
            printable(
                f"eigenlens failed with {error!r}. Please report this, with the options used."
            )
        ) from None
    encoding = sys.stdout.encoding or "ascii"
    if not BAR.encode(encoding, "ignore"):
        text = text.replace(BAR, "#")
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))

"""`analyze`: read a table, decide what a careful analyst would, fit, and say what was decided."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from eigenlens.analysis.borrowed import lender_of
from eigenlens.analysis.covariance import check_covariance
from eigenlens.analysis.methods import chosen_method
from eigenlens.analysis.pipeline import Pipeline
from eigenlens.analysis.result import Analysis
from eigenlens.analysis.scaling import checked_scale_word
from eigenlens.analysis.supplementary_rows import as_typed
from eigenlens.analysis.text_arrays import as_table
from eigenlens.diagnostics.control_limits import checked_alpha
from eigenlens.errors import InputError
from eigenlens.io.dataset import Roles
from eigenlens.io.table import KEPT, ReadOptions, as_names
from eigenlens.io.writers import checked_folder, checked_output, checked_page, checked_target
from eigenlens.methods.bootstrap import check_request
from eigenlens.methods.rotation import checked_method
from eigenlens.model.parameters import Parameters
from eigenlens.preprocess.chain import parse, step_words
from eigenlens.support.drafts import written_together
from eigenlens.support.messages import Option, Variable
from eigenlens.support.progress import showing

_CHECKS = {"scores": checked_output, "model": checked_target, "report": checked_page}
_OBJECTS = ("metadata", "columns", "pca")  # of which the result keeps a path, or else only the name
_OUTPUT_OPTIONS = (*_CHECKS, "report_cells", "tables", "plots", "scheduler", "progress")


def analyze(
    data: object,
    *,
    method: str | None = None,
    pca: object = None,
    k: float | str | None = "auto",
    nonzeros: int | Sequence[int] | None = None,
    gamma: float | None = None,
    landmarks: int | None = None,
    preprocess: str | Sequence[str] | None = None,
    scale: str | Sequence[float] | None = "auto",
    id: str | None = None,
    label: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    include: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    columns: Iterable[str] | None = None,
    metadata: object = None,
    weight: str | None = None,
    missing: str = "impute",
    transpose: bool = False,
    covariance: int | None = None,
    supplementary_rows: int | str | Iterable[int | str] = (),
    ddof: float = 1,
    robust: bool = False,
    alpha: float = 0.01,
    rotate: str | None = None,
    bootstrap: int | None = None,
    thorough: bool = False,
    scores: str | os.PathLike[str] | None = None,
    model: str | os.PathLike[str] | None = None,
    tables: str | os.PathLike[str] | None = None,
    plots: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    report_cells: bool = True,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    header_rows: int | None = None,
    quotes: bool | None = None,
    skip: int | None = None,
    skip_footer: int | None = None,
    na: str | float | Sequence[str | float] = (),
    keep: str | Sequence[str] = (),
    sheet: str | int | None = None,
    key: str | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Analysis:
    """Return the principal component analysis of files, or of any data that `PCA` fits.

    With no options, it standardises named columns, imputes missing values, keeps text as labels,
    and keeps the components that stand above noise. The keywords are the options of the command
    `eigenlens analyze`. Those that name columns take one name or a list.

    Parameters
    ----------
    data : table
        A path, glob, folder or list of paths; a data frame, array or sparse matrix; an AnnData or
        xarray object; or anything else that `PCA` fits. It is never changed.
    method : "pca", "famd", "mca", "ca", "sparse", "kernel" or None
        By default it is PCA. FAMD or MCA is chosen if `include` or `categorical` names a category,
        or if the table has categories and fewer than two measurements.
    pca : estimator or None
        A fitted PCA, or a pipeline that holds one, to explain in place of a new fit.
    k : int, float or str
        A count, a fraction of the variance to explain, or a rule such as "parallel".
    nonzeros : int, list of int or None
        With method="sparse", the number of columns in each component. By default it is chosen.
    gamma, landmarks
        With method="kernel", as in `KernelPCA`.
    preprocess : str, list of str or None
        Steps to apply before centring, such as "log-cpm,top:500".
    scale : "auto", "none", "std", "range", "pareto", "mad" or array
        "auto" standardises a table, but only centres a bare array or columns that share a unit.
    id : str or None
        The column that names the rows.
    label : str or list of str
        Supplementary columns, which are related to the components but not fitted.
    exclude, include : str or list of str
        Columns to leave out, and columns to analyse although they look like labels.
    categorical : str or list of str
        Columns whose numbers are codes for categories.
    columns : list of str or None
        Names for the columns of a matrix, which is still only centred.
    metadata : path, data frame or None
        A table of labels, which is joined to the rows by id.
    weight : str or None
        The column that holds the rows' weights.
    missing : "impute", "drop" or "error"
        Whether to impute missing values, leave out incomplete rows, or raise an error.
    transpose : bool
        Whether the samples are the table's columns.
    covariance : int or None
        If the data is a covariance or correlation matrix, the number of rows that it came from.
    supplementary_rows : int, str or list
        Rows to project but not fit, given by id or by number from 1.
    ddof : float
        Variances divide by the number of rows less this.
    robust : bool
        Whether to keep outliers from distorting the components, by ROBPCA.
    alpha : float
        The fraction of clean rows that may be flagged as outliers.
    rotate : "varimax", "promax", "oblimin" or None
        A rotation of the kept components.
    bootstrap : int or None
        The number of resamples for 95% confidence intervals.
    thorough : bool
        Whether to run the costly rules and tests on a large table too.
    scores, model, tables, plots, report : path or None
        Where to write these outputs. `tables` and `plots` are folders.
    report_cells : bool
        Whether the report may hold the table's values.
    sep, decimal, encoding, header, header_rows, quotes, skip, skip_footer
        How to read a file. Each is detected unless it is given.
    na : str, float or list
        Further marks or codes that stand for a missing value.
    keep : "codes", "totals" or a list of them
        Keep values that look like codes for missing ones, or rows that look like totals.
    sheet, key
        The sheet of a workbook, and the matrix, layer or variable of a file that has several.
    scheduler : str or None
        The address of a Dask scheduler, whose workers then read the files.
    progress : bool
        Whether to show a bar on standard error after two seconds.

    Returns
    -------
    Analysis
        The components, with their findings, tables, figures and model.

    Examples
    --------
    >>> result = eigenlens.analyze("examples/usarrests.csv")
    >>> result.k, result.ratios.round(2)
    (2, array([0.62, 0.25, 0.09, 0.04]))
    >>> result.findings[0]
    'PC1 (62.0%) rises with Assault (+0.92), Rape (+0.86) and Murder (+0.84). ...'
    """
    if isinstance(supplementary_rows, Iterator):
        supplementary_rows = list(supplementary_rows)
    scale, columns = _own_copy(scale), None if columns is None else as_names(columns)
    covariance = 0 if covariance is False else covariance
    preprocess = step_words(preprocess) if parse(preprocess) else None
    k = "auto" if k is None else k
    given = _changed_options(locals())
    k = k if "k" in given else None  # each method has its own default
    method = chosen_method(method, given)
    if covariance is not None:
        check_covariance(covariance, given)
    checked_scale_word(scale)
    keep = KEPT if covariance else keep
    options = ReadOptions(
        sep, decimal, encoding, header, skip, skip_footer, na, sheet, key, header_rows, quotes, keep
    )
    _check_outputs([data, metadata], given)
    alpha, rotate = checked_alpha(alpha), None if rotate is None else checked_method(rotate)
    if bootstrap is not None:
        check_request(bootstrap)
    label, exclude, include, categorical = map(as_names, (label, exclude, include, categorical))
    roles = Roles(
        id, label, exclude, include, weight, columns, categorical, method, missing == "impute"
    )
    lender, rows = (None, data) if pca is None else lender_of(pca, data, given)
    rows, roles = as_table(rows, roles)
    pipeline = Pipeline(
        data=rows,
        options=options,
        roles=roles,
        parameters=Parameters(
            k, scale, ddof=ddof, missing=missing, robust=robust, preprocess=preprocess
        ),
        given=given,
        lender=lender,
        metadata=metadata,
        supplementary_rows=supplementary_rows,
        covariance=covariance,
        transpose=transpose,
        alpha=alpha,
        rotate=rotate,
    )
    with showing(progress):
        with _connected(scheduler), _saying_k():
            dataset, study, estimator = pipeline.run()
        asked = {name: value for name, value in given.items() if name not in _OUTPUT_OPTIONS}
        if hasattr(supplementary_rows, "get_indexer") and len(dataset.supplementary):
            asked["supplementary_rows"] = as_typed(supplementary_rows, dataset)
        result = Analysis(study, data, asked, estimator, metadata)
        if bootstrap is not None:
            result.bootstrap(bootstrap)
        _write_outputs(result, given)
    return result


@contextmanager
def _saying_k() -> Iterator[None]:
    """Make errors name the estimator's keyword `n_components` as `analyze` does."""
    try:
        yield
    except InputError as error:
        error.args = tuple(
            Option("k", part.value) if getattr(part, "keyword", None) == "n_components" else part
            for part in error.args
        )
        raise


def _changed_options(given: dict[str, Any]) -> dict[str, Any]:
    """Return the options that differ from their defaults."""
    objects = {name: given[name] for name in _OBJECTS if given[name] is not None}
    given = given | {
        name: os.fspath(each) if isinstance(each, str | os.PathLike) else Variable(name)
        for name, each in objects.items()
    }
    return {
        name: _own_copy(given[name])
        for name, default in (analyze.__kwdefaults__ or {}).items()
        if repr(given[name]) != repr(default)
    }


def _own_copy(option: Any) -> Any:
    """Return a copy of an option that the caller could edit later, such as a list."""
    return copy.deepcopy(option) if hasattr(option, "__setitem__") else option


def _check_outputs(inputs: list[object], given: dict[str, Any]) -> None:
    """Check the output paths, so that a bad one fails before any work is done."""
    taken: dict[object, str] = {}
    for option in filter(given.__contains__, _CHECKS):
        other = taken.setdefault(_CHECKS[option](given[option], *inputs).resolve(), option)
        if other != option:
            raise InputError(
                Option(option), " and ", Option(other), " name the same file. Give each its own."
            )
    for option in filter(given.__contains__, ("tables", "plots")):
        checked_folder(given[option])


def _write_outputs(result: Analysis, given: dict[str, Any]) -> None:
    """Write all the outputs that were asked for, or none."""
    writers: dict[str, Callable[[Any], object]] = {
        "tables": result.write_tables,
        "scores": result.write_scores,
        "model": result.save,
        "plots": result.write_plots,
        "report": partial(result.report, cells=given.get("report_cells", True)),
    }
    with written_together():
        for option in filter(given.__contains__, writers):
            writers[option](given[option])


def _connected(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return nullcontext()
    from eigenlens.data.distributed import connected

    return connected(scheduler)

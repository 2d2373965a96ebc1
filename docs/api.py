"""Write api.md from the public names' signatures and docstrings: `python docs/api.py`."""

import ast
import dataclasses
import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import eigenlens
from eigenlens import errors
from eigenlens.engine.solvers.planner import Plan
from eigenlens.methods.bootstrap import Intervals
from eigenlens.present.plots.plotter import Plotter

PAGE = Path(__file__).with_name("api.md")
CONSTRUCTED = (eigenlens.PCA, eigenlens.Scaler)  # users are handed the other classes
INTERNAL = ("to_fitted", "from_fitted")
REACHED_AS = {Plotter: "`Analysis.plot`", Intervals: "`Analysis.bootstrap`", Plan: "`PCA.plan_`"}


def page():
    public = [getattr(eigenlens, name) for name in eigenlens.__all__]
    faults = [each for each in vars(errors).values() if is_error(each)]
    entries = [each for each in (*public, *REACHED_AS) if each not in faults]
    entries.sort(key=lambda each: (each not in CONSTRUCTED, inspect.isclass(each)))
    parts = [
        "# API reference",
        "`python docs/api.py` writes this page from the code. [The estimator](estimator.md) and "
        "[`analyze` and the command](command.md) explain the options.",
        " · ".join([*links([each.__name__ for each in entries]), "[Errors](#errors)"]),
    ]
    for each in entries:
        parts.append(f"## `{each.__name__}`")
        parts += of_class(each) if inspect.isclass(each) else of_function(each.__name__, each)
    parts += ["## Errors", "These are in `eigenlens.errors`.", of_errors(faults)]
    return "\n\n".join(parts) + "\n"


def links(names):
    """`check` and `Check` would share an anchor, so Markdown numbers the second."""
    anchors = [name.lower() for name in names]
    for at, (name, anchor) in enumerate(zip(names, anchors, strict=True)):
        yield f"[`{name}`](#{anchor}{'-1' * (anchor in anchors[:at])})"


def is_error(value):
    return inspect.isclass(value) and issubclass(value, errors.EigenlensError)


def of_function(name, function):
    return [signature(name, function), *prose(function)]


def of_class(kind):
    parts = [signature(kind.__name__, kind.__init__)] if kind in CONSTRUCTED else []
    parts += prose(kind)
    if kind in REACHED_AS:
        parts.append(f"It comes from {REACHED_AS[kind]}.")
    if names := plain_attributes(kind):
        parts.append(f"Attributes: {', '.join(f'`{name}`' for name in names)}.")
    members = {}
    for base in kind.__mro__:
        if base.__module__.startswith("eigenlens"):
            members |= {
                name: member
                for name, member in vars(base).items()
                if name[0] != "_" and name not in (*members, *INTERNAL)
            }
    properties = [
        (f"`{name}`", " ".join(prose(member)))
        for name, member in members.items()
        if isinstance(member, property | cached_property)
    ]
    if properties:
        parts.append(table(("property", "meaning"), properties))
    for name, member in members.items():
        if inspect.isfunction(member):
            parts += [f"### `{kind.__name__}.{name}`", *of_function(name, member)]
    return parts


def of_errors(faults):
    rows = [
        (
            f"`{each.__name__}`",
            ", ".join(f"`{base.__name__}`" for base in each.__bases__),
            " ".join(prose(each)),
        )
        for each in faults
    ]
    return table(("error", "derives from", "meaning"), rows)


def plain_attributes(kind):
    """A record's fields, or the public names that a result's constructor sets."""
    if dataclasses.is_dataclass(kind) or issubclass(kind, tuple):
        return list(inspect.get_annotations(kind))
    if kind in CONSTRUCTED:
        return []
    return sorted(
        {
            node.attr
            for node in ast.walk(definition(kind.__init__))
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if ast.unparse(node.value) == "self" and node.attr[0] != "_"
        }
    )


def definition(function):
    return ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]


def signature(name, function):
    """Types are spelled as in the source, as their reprs change with Python and NumPy."""
    node = definition(function)
    types = {
        each.arg: ": " + ast.unparse(each.annotation).strip("'")
        for each in ast.walk(node.args)
        if isinstance(each, ast.arg) and each.annotation
    }
    words = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if each.name != "self":
            stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
            default = "" if each.default is each.empty else f" = {each.default!r}"
            words.append(stars + each.name + types[each.name] + default.replace("'", '"'))
    returns = "" if node.name == "__init__" else f" -> {ast.unparse(node.returns)}"
    line = f"{name}({', '.join(words)}){returns}"
    if len(line) > 100:
        line = "\n".join([f"{name}(", *(f"    {word}," for word in words), f"){returns}"])
    return f"```text\n{line}\n```"


def prose(thing):
    """The paragraphs of a docstring, with a list of parameters as a table."""
    parts = []
    for paragraph in filter(None, inspect.cleandoc(thing.__doc__ or "").split("\n\n")):
        if paragraph.startswith("Parameters\n---"):
            rows = []
            for head, body in re.findall(r"(?m)^(\S.*)((?:\n .*)+)", paragraph):
                names, _, values = head.partition(" : ")
                rows.append((re.sub(r"\w+", r"`\g<0>`", names), values, " ".join(body.split())))
            parts.append(table(("parameter", "values", "meaning"), rows))
        else:
            parts.append(" ".join(paragraph.split()))
    return parts


def table(titles, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(titles)} |", "|---" * len(titles) + "|", *lines])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")

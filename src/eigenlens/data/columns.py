"""What is known of a table's columns before it is read."""

from collections.abc import Hashable
from typing import NamedTuple

from eigenlens.errors import InputError, listed, quoted


class Columns(NamedTuple):
    width: int
    names: tuple[Hashable, ...] | None = None

    def titles(self) -> list[str]:
        """Return the names as text, or x0, x1 and so on if there are none."""
        if self.names is None:
            return [f"x{at}" for at in range(self.width)]
        return list(map(str, self.names))

    def name(self, column: int) -> str:
        return f"column {column}" if self.names is None else f"column {quoted(self.names[column])}"

    def require_names(self, given: "Columns", whose: str) -> None:
        """Raise unless the names are the same and in the same order, where both tables have any."""
        known, names = self.names, given.names
        if known is None or names is None or known == names or _mean_the_same(known, names):
            return
        known_set, given_set = set(known), set(names)
        faults = []
        if missing := [name for name in known if name not in given_set]:
            faults.append(f"missing: {listed(missing)}")
        if unknown := [name for name in names if name not in known_set]:
            faults.append(f"unexpected: {listed(unknown)}")
        if not faults:
            found, expected = next(
                pair for pair in zip(names, known, strict=True) if pair[0] != pair[1]
            )
            faults.append(
                f"their order differs: {quoted(found)} stands where {quoted(expected)} stood"
            )
        raise InputError(
            f"The columns are not those {whose} ({'; '.join(faults)}). "
            f"Select them in this order: {listed(known)}."
        )


def _mean_the_same(known: tuple[Hashable, ...], given: tuple[Hashable, ...]) -> bool:
    if [str(name).strip() for name in known] == [str(name).strip() for name in given]:
        return True
    return any(  # a frame made from a bare array has no names to go by
        unnamed == tuple(range(len(unnamed))) and all(isinstance(name, str) for name in named)
        for unnamed, named in ((known, given), (given, known))
    )

"""The error for anything that the user can mend in the inputs."""

import difflib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path


class InputError(ValueError):
    """Bad input: the message names the file, the place and the cause."""

    def __init__(self, file: Path | str, cause: str, place: str = "") -> None:
        super().__init__(f"{file}, {place}: {cause}" if place else f"{file}: {cause}")

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows in place of a traceback."""
        return [f"InputError: {self}"]


def quoted(value: object) -> str:
    """A user's value in a message: quoted, on one line, and short."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def examples(values: Iterable[object], most: int = 3) -> str:
    first = [quoted(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most]) + (", ..." if len(first) > most else "") if first else "none"


def suggestion(wrong: object, choices: Iterable[str]) -> str:
    """The end of a message about a name that is not among the choices."""
    by_case = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(wrong).casefold(), by_case, n=1)
    if nearest:
        return f"did you mean {quoted(by_case[nearest[0]])}?"
    return f"the choices are {examples(by_case.values(), 20)}"

"""What a command shows on a terminal besides its result: notes, progress bars and tables."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

Progress = Callable[[float, float | None], None]  # seconds done, and in all


def unreported(done: float, total: float | None) -> None:
    """Progress that nobody is watching."""


def note(*texts: str) -> None:
    for text in texts:
        print(f"streamrec: {text}", file=sys.stderr)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count} {plural or f'{noun}s'}"


@contextmanager
def bar(label: str, shown: bool = True) -> Iterator[Progress]:
    """Gives a function that takes how much is done, and of how much."""
    if not (shown and sys.stderr.isatty()):
        yield unreported
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bars

    with Bars(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(escape(label), total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


def inert(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula, but not after an apostrophe."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def aligned(rows: Sequence[Sequence[str]], gap: int = 2, indent: int = 0) -> str:
    widths = [max(map(len, column)) + gap for column in zip(*rows, strict=True)]
    return "\n".join(" " * indent + "".join(map(str.ljust, row, widths)).rstrip() for row in rows)

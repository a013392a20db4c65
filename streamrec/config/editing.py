"""Changes values in a config file, and leaves the rest of it as its owner wrote it.

ruamel.yaml writes the document twice, before and after the change. It tidies spaces, and ties a
comment to the key above it, so its text is not used whole: only the lines in which its two versions
differ are carried over to the file. The result is then read back as the daemon will read it.
"""

import hashlib
import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import DoubleQuotedScalarString
from yaml.reader import Reader

from streamrec.config.loading import parse, plain_spaces
from streamrec.errors import StreamrecError

_BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"
_REMARK = re.compile(r"\s*(#.*|---|\.\.\.)?\s*")  # a line that holds no value
_PLAIN = re.compile(r"[\w/][\w/.:@%=&+ -]*")  # needs no quotes in YAML 1.1 either, even within [ ]


class ChangedMeanwhile(StreamrecError):
    def __init__(self) -> None:
        super().__init__("the config was changed meanwhile, so nothing was saved. Try again.")


def revision(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def overwrite(path: Path, expected: str, content: bytes) -> None:
    """Only if it is at that revision. In place, so that its links, mode and owner stay."""
    with path.open("r+b") as file:
        if revision(file.read()) != expected:
            raise ChangedMeanwhile
        # A full disk must refuse before anything is overwritten.
        os.posix_fallocate(file.fileno(), 0, len(content) or 1)
        file.seek(0)
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())


def edited(content: bytes, wanted: dict[str, Any], path: Path) -> bytes:
    """What `parse` reads as `wanted`, whose scalars are all text."""
    reader = Reader(content)
    text = reader.buffer[:-1]
    lines = io.StringIO(text.removeprefix(_BOM), newline="").readlines()
    end = next(iter(re.findall(r"\r\n|\r|\n", text)), "\n")
    with suppress(YAMLError, StreamrecError, LookupError):
        before, after = _versions(lines, parse(content, path), wanted)
        new = [line if line[-1] in "\r\n" else line + end for line in _merged(lines, before, after)]
        result: bytes = (_BOM * text.startswith(_BOM) + "".join(new)).encode(reader.encoding)
        if parse(result, path) == wanted:
            return result
    raise StreamrecError(
        f"{path}: this cannot be changed without changing something else, as when settings are "
        "shared with & and *. Edit the file itself, and run `streamrec reload`."
    )


class _AsTyped(VersionedResolver):
    """Like the config's own loader, it takes `no` and `010` for text."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        is_typed = str(tag).endswith((":bool", ":int", ":float", ":timestamp"))
        return self.DEFAULT_SCALAR_TAG if is_typed else tag


def _versions(lines: list[str], old: Any, new: Any) -> tuple[list[str], list[str]]:
    values = [plain_spaces(line.rstrip("\r\n")) for line in lines if not _REMARK.fullmatch(line)]
    step = next((_indent(line) for line in values if re.match(r" +[^ -]", line)), 2)
    dash = next(iter(re.findall(r"(?m)^ *(- +)\w+:(?!/)", "\n".join(values))), "- ")
    yaml = YAML()
    yaml.Resolver, yaml.preserve_quotes, yaml.width = _AsTyped, True, 2**30
    yaml.indent(mapping=min(step, 9), sequence=2 + len(dash), offset=2)

    def written(document: Any) -> list[str]:
        yaml.dump(document, text := io.StringIO())
        return text.getvalue().split("\n")[:-1]

    if (document := yaml.load("\n".join([*values, ""]))) is None:
        return [], written(_node(new))
    return written(document), written(_changed(document, old, new)) if new else []


def _changed(node: Any, old: Any, new: Any) -> Any:
    """The node of `old`, made to hold `new`. Parts that stay are kept, with their comments."""
    if old == new:
        return node
    if isinstance(old, dict) and isinstance(new, dict) and old and new:
        for key in old.keys() - new.keys():
            del node[key]
        for key, value in new.items():
            if key not in old or old[key] != value:
                node[_node(key)] = _changed(node.get(key), old.get(key), value)
        return node
    if isinstance(new, dict) and isinstance(old, list):  # a list of URLs becomes a rule
        node.ca.comment = None  # which the key above has too
        return CommentedMap((key, node if v == old else _node(v)) for key, v in new.items())
    if isinstance(new, list) and old and new:
        is_alike = isinstance(old, list) and type(old[0]) is type(new[0])
        if is_alike and not node.fa.flow_style():  # within [ ], ruamel.yaml misplaces comments
            return _changed_items(node, old, new)
        if isinstance(new[0], dict) and not is_alike:  # a lone rule becomes the first of a list
            return _changed_items(CommentedSeq([node]), [old], new)
    return _node(new)


def _changed_items(node: Any, old: list[Any], new: list[Any]) -> Any:
    """An item takes its comment along, also when it is a rule or an area that has been changed."""
    unused = dict(enumerate(old))
    origins: dict[int, int] = {}  # the old place of each new item that has one
    for place, item in enumerate(new):
        if equal := [at for at, each in unused.items() if each == item]:
            origins[place] = equal[0]
            del unused[equal[0]]
    changed = [at for at, item in enumerate(new) if at not in origins and not isinstance(item, str)]
    origins |= zip(changed, [*unused][-len(changed) :], strict=False)
    items, comments = [*node], node.ca.items.copy()
    node.clear()
    node.ca.items.clear()
    for place, item in enumerate(new):
        at = origins.get(place)
        node.append(_node(item) if at is None else _changed(items[at], old[at], item))
        if at in comments:
            node.ca.items[place] = comments[at]
    return node


def _node(value: Any) -> Any:
    if isinstance(value, dict):
        return CommentedMap((_node(key), _node(item)) for key, item in value.items())
    if isinstance(value, list):
        items = CommentedSeq(map(_node, value))
        if not any(isinstance(item, dict) for item in value):
            items.fa.set_flow_style()
        return items
    return value if value is None or _PLAIN.fullmatch(value) else DoubleQuotedScalarString(value)


def _merged(lines: list[str], before: list[str], after: list[str]) -> Iterator[str]:
    """The file's lines, changed as `before` was changed into `after`."""
    gone: set[int] = set()
    added: dict[int, list[str]] = {}  # by the number of the line that they follow
    for kind, start, stop, new_start, new_stop in _differences(before, after):
        if kind != "equal":
            gone.update(range(start, stop))
            added[start if stop > start else start - 1] = after[new_start:new_stop]
    shifts: list[tuple[int, int]] = []  # for each depth so far, how much more the file indents
    tabs = any(line.startswith("\t") for line in lines)

    def placed(line: str) -> str:
        shift = next((more for at, more in reversed(shifts) if at <= _depth(line)), 0)
        indent = " " * (_indent(line) + shift)
        return (indent.replace(" " * 8, "\t") if tabs else indent) + line.lstrip(" ")

    yield from added.get(-1, []) if before else [*lines, *after]
    for numbers, own in _counterparts(before, lines) if before else ():
        values = [line for line in own if not _REMARK.fullmatch(line)]
        if numbers and values:
            first = before[numbers[0]]
            shifts = [shift for shift in shifts if shift[0] < _depth(first)]
            shifts.append((_depth(first), _indent(plain_spaces(values[0])) - _indent(first)))
        is_kept = gone.isdisjoint(numbers) and added.keys().isdisjoint(numbers[:-1])
        yield from own if is_kept else filter(_REMARK.fullmatch, own)
        for number in numbers:
            rewritten = [] if is_kept or number in gone else [before[number]]
            yield from map(placed, rewritten + added.get(number, []))


def _counterparts(written: list[str], lines: list[str]) -> Iterator[tuple[range, list[str]]]:
    """The file's lines in small runs, each with the numbers of the written lines that it became."""
    places = [place for place, line in enumerate(lines) if not _REMARK.fullmatch(line)]
    one, other = ([*map(_squeezed, each)] for each in (written, [lines[at] for at in places]))
    done = 0
    for _, start, stop, first, last in _differences(one, other):
        runs = [(range(start, stop), places[first:last])]
        if stop - start == last - first:
            runs = [(range(start + n, start + n + 1), [at]) for n, at in enumerate(runs[0][1])]
        for numbers, own in runs:
            begin, end = (own[0], own[-1] + 1) if own else (done, done)
            yield from [(range(0), lines[done:begin]), (numbers, lines[begin:end])]
            done = end
    yield range(0), lines[done:]


def _differences(one: list[str], other: list[str]) -> list[tuple[Any, int, int, int, int]]:
    return SequenceMatcher(None, one, other, autojunk=False).get_opcodes()


def _squeezed(line: str) -> str:
    return "".join(line.split())


def _depth(line: str) -> int:
    """A dash may stand right under its key, so its shift must not be used for keys."""
    return _indent(line) + line.lstrip(" ").startswith("- ")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))

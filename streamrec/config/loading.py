"""Reads a config file, and words what is wrong with it without quoting a password."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from yaml.reader import Reader

from streamrec.config import folders
from streamrec.config.schema import Config
from streamrec.config.values import NEEDS_SPACE, without_password
from streamrec.errors import StreamrecError

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 1_000_000

_RULE = re.compile(r"^notify\.(\d+)(\.?)")


class _Loader(yaml.SafeLoader):
    """Leaves scalars as typed, for the schema to read: a camera may be called `no` or `010`."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = self._values = 0
        self._sizes: dict[yaml.Node, int] = {}  # the number of values in each node

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """Refuses what would exhaust the stack, or the memory once its aliases are followed."""
        if self._depth > MAX_DEPTH or self._values > MAX_VALUES:
            problem = "nested too deeply" if self._depth > MAX_DEPTH else "too many values"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        before = self._values
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        self._values = before + self._sizes.setdefault(node, self._values - before + 1)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        # A tag such as !!set brings any kind of node here, and PyYAML refuses the wrong ones.
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem="this key is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _as_typed(loader: Any, node: Any) -> object:
    return loader.construct_scalar(node)


for _kind in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _as_typed)


def load(path: Path | None = None, **overrides: object) -> Config:
    """The config in `path`, else the user's own if there is one, else the defaults."""
    path = path or folders.config_file()
    given = parse(read(path), path) if path else {}
    given |= {key: value for key, value in overrides.items() if value is not None}
    return validated(given, path)


def validated(given: dict[str, Any], path: Path | None) -> Config:
    where = f"{path}: " if path else ""
    try:
        return Config.model_validate(given, context=path and path.parent)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if "constrained-" not in str(part))
        key = _RULE.sub(lambda at: f"notify, rule {int(at[1]) + 1}{at[2] and ': '}", key)
        key = without_password(key)
        raise StreamrecError(f"{where}{key and f'{key}: '}{_problem(first)}") from None
    except StreamrecError as error:
        raise StreamrecError(f"{where}{error}") from None


def _problem(error: ErrorDetails) -> str:
    match error["type"], error["input"]:
        case "missing", _:
            return "this key is required"
        case kind, None if kind != "value_error":
            return "this has no value"
        case "dict_type" | "model_type", list():
            return 'expected lines of "key: value", with no "-" before them and no [ ] around them'
        case "dict_type" | "model_type", str(text) if re.match(r"[^:]*:(?!//)", text):
            return NEEDS_SPACE
        case "dict_type", _:
            return 'expected an indented line of "name: source" for each camera'
        case "model_type", _:
            return 'expected indented lines of "key: value" under it'
        case "tuple_type", _:
            return "expected a list in [ ]"
    return error["msg"].removeprefix("Value error, ")


def plain_spaces(text: str) -> str:
    """Editors indent with tabs and web pages with no-break spaces. YAML takes neither."""
    blanks = r"(?m)(?:^|(?<=:))[ \t\xa0]+"
    return re.sub(blanks, lambda run: run[0].replace("\xa0", " ").expandtabs(), text)


def read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise StreamrecError(f"{path}: too large for a config (over {MAX_BYTES >> 20} MiB)")
        return path.read_bytes()
    except OSError as error:
        raise StreamrecError(f"{path}: {error.strerror}") from None


def parse(content: bytes, path: Path) -> dict[str, Any]:
    try:
        given = yaml.load(plain_spaces(Reader(content).buffer[:-1]), _Loader) or {}
    except yaml.MarkedYAMLError as error:
        # str(error) quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise StreamrecError(f"{path}: line {line}: {error.problem}") from None
    except (ValueError, OverflowError):
        raise StreamrecError(f"{path}: a \\U escape in double quotes is no character") from None
    except yaml.YAMLError:
        raise StreamrecError(f"{path}: this is not text. Save the config as UTF-8.") from None
    if not isinstance(given, dict):
        raise StreamrecError(f'{path}: expected lines of "key: value"')
    return given

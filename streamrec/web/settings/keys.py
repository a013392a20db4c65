"""The keys that the page may see and change. None names a file, a device or a model.

A change is a merge patch: it has only the keys that are to change, and null removes one. Cameras go
by name, and rules by their place from 0. `user` and `password` stand for those parts of a URL, and
`found` for the settings of a camera that the server itself has listed.
"""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

from streamrec.config import Camera, Config
from streamrec.config.frigate import FrigateAddress
from streamrec.config.network import BrokerAddress, Web
from streamrec.config.notify import listed_rules
from streamrec.config.schema import History
from streamrec.config.values import Section, clean_name, switched
from streamrec.errors import StreamrecError
from streamrec.web.settings import addresses
from streamrec.web.settings.addresses import HIDDEN, Url, camera_url, server_url

CAMERA = {"rotate", "zones", "masks", "doorway", "indoors", "min_face", "verify_tls"}
RULE = {"events", "names", "cameras", "hours", "when", "accompanied", "cooldown", "pictures"}
HISTORY = {"keep", "pictures", "strangers"}
LOGIN = {"user", "password"}
MAX_DEPTH = 8

Given = dict[str, Any]  # as the file has it, with every scalar as text


class Found(NamedTuple):
    """A camera that the server has listed."""

    settings: Given
    in_frigate: str | None = None  # its name there


class Server(NamedTuple):
    """A section that names a server to log in to."""

    key: str  # of its URL
    parse: Callable[[str], Url]
    keys: set[str]  # the others
    default: str = ""  # for its URL

    def public(self, section: Section | None) -> Given | None:
        if not section:
            return None
        url = self.parse(getattr(section, self.key))
        return section.model_dump(include=self.keys) | _public(self.key, url)

    def patched(self, old: Given, patch: Any) -> Given:
        patch = _only(self.keys | LOGIN | {self.key}, patch)
        if self.default and patch.keys() & LOGIN and not old.get(self.key):
            patch.setdefault(self.key, self.default)
        return _merged(_relocated(old, patch, self.key, self.parse), patch)


SERVERS = {
    "mqtt": Server(
        "broker",
        partial(server_url, BrokerAddress),
        {"prefix", "hold", "snapshots", "discovery"},
        "localhost",
    ),
    "frigate": Server("url", partial(server_url, FrigateAddress), {"verify_tls"}),
}


def public(config: Config) -> Given:
    """With no password."""
    history = config.history
    return {
        "cameras": {name: public_camera(camera) for name, camera in config.cameras.items()},
        "notify": [
            rule.model_dump(include=RULE) | {"urls": [*map(addresses.public_service, rule.urls)]}
            for rule in config.notify or ()
        ],
        **{name: server.public(getattr(config, name)) for name, server in SERVERS.items()},
        "history": history and history.model_dump(include=HISTORY),
        "learn": config.learn,
        "web": {"url": config.web and config.web.url},
    }


def public_camera(camera: Camera) -> Given:
    substream = {"substream": camera.substream and camera_url(camera.substream).public}
    source = _public("source", camera_url(camera.source))
    return camera.model_dump(include=CAMERA) | source | substream


def _public(key: str, url: Url) -> Given:
    return {key: url.public, "user": unquote(url.user), "has_password": bool(url.password)}


def patched(given: Given, patch: Any, found: Mapping[str, Found]) -> Given:
    """The schema has yet to check the values."""
    patch = _only({"cameras", "notify", "history", "learn", "web", *SERVERS}, _as_typed(patch))
    given = json.loads(json.dumps(given))  # which also parts what YAML's aliases have joined
    if "cameras" in patch:
        for name, change in _mapping(patch.pop("cameras")).items():
            given = _with_camera(given, clean_name(name), change, found)
    if "notify" in patch:
        patch["notify"] = _rules(given.get("notify"), patch["notify"])
    for name, server in SERVERS.items():
        if patch.get(name) is not None:
            old = switched(given.get(name))
            patch[name] = _section(old, server.key, patch[name], server.patched)
    if "history" in patch:
        patch["history"] = _history(switched(given.get("history")), patch["history"])
    if "web" in patch:
        old = switched(given.get("web"))
        patch["web"] = _section(old, Web.shorthand, _only({"url"}, patch["web"]), _merged)
    return _merged(given, patch)


def _as_typed(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise StreamrecError("the change is nested too deeply")
    if isinstance(value, dict):
        return {key: _as_typed(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_typed(item, depth + 1) for item in value]
    if isinstance(value, str) and value.encode(errors="replace").decode() != value:
        raise StreamrecError("the change holds text that is not Unicode")
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _mapping(patch: Any) -> Given:
    if not isinstance(patch, dict):
        raise StreamrecError('expected an object of "key": value')
    return dict(patch)


def _only(keys: set[str], patch: Any) -> Given:
    if others := _mapping(patch).keys() - keys:
        raise StreamrecError(
            f'"{min(others):.40}" cannot be set from here. These can: {", ".join(sorted(keys))}.'
        )
    return dict(patch)


def _text(patch: Given, key: str) -> str | None:
    """Takes it out of the patch."""
    if not isinstance(text := patch.pop(key, None), str | None):
        raise StreamrecError(f"{key}: expected text")
    if text and HIDDEN in text and key not in LOGIN:
        raise StreamrecError(f"{key}: a part of it was hidden as {HIDDEN}. Type all of it again.")
    return text and (text if key == "password" else text.strip())


def _merged(given: Given, patch: Given) -> Given:
    return {k: v for k, v in (given | patch).items() if v is not None or k not in patch}


def _section(old: Any, short: str, patch: Any, change: Callable[[Given, Any], Given]) -> Any:
    """It keeps its short form for as long as that can hold it."""
    was_long = bool(old) and isinstance(old, dict)
    new = change(old if was_long else {short: old} if old else {}, patch)
    return new[short] if not was_long and [*new] == [short] else new or "true"


def _with_camera(given: Given, name: str, change: Any, found: Mapping[str, Found]) -> Given:
    cameras = given.get("cameras") or {}
    name = next((spelt for spelt in cameras if clean_name(spelt) == name), name)
    if change is None:
        given = _paired(given, name, None)
    else:
        change = _only(CAMERA | LOGIN | {"source", "substream", "found"}, change)
        old = cameras.get(name)
        if key := _text(change, "found"):
            if key not in found:
                raise StreamrecError("that list of cameras is out of date. Search again.")
            if name in cameras:
                raise StreamrecError(f'there is a camera called "{name}" already')
            old = _as_typed(found[key].settings)
            given = _paired(given, name, found[key].in_frigate)
        change = _section(old, Camera.shorthand, change, _camera)
    # The key stays, for the cameras that are commented out.
    return given | {"cameras": _merged(cameras, {name: change}) or None}


def _paired(given: Given, ours: str, its: str | None) -> Given:
    """Frigate's camera gets labels under another name only if the config pairs the two."""
    frigate = switched(given.get("frigate"))
    old = (isinstance(frigate, dict) and frigate.get("cameras")) or {}
    new = _merged(old, {ours: None if its == ours else its})
    if not frigate or new == old:
        return given
    return given | {"frigate": _section(frigate, "url", {"cameras": new or None}, _merged)}


def _camera(old: Given, patch: Given) -> Given:
    if not (old or patch.get("source")):
        raise StreamrecError("a new camera needs its address")
    stored = camera_url(old.get("source", ""))
    new = _relocated(old, patch, "source", camera_url)
    if camera_url(new["source"]) != stored:
        addresses.require_camera(new["source"])
    if "substream" in patch:
        new = _merged(new, {"substream": _text(patch, "substream") or None})
    if not (substream := new.get("substream")):
        return _merged(new, patch)
    small, source = camera_url(substream), camera_url(new["source"])
    if substream != old.get("substream"):
        addresses.require_camera(substream)
        if small.user and new.get("password_file") and small.origin != source.origin:
            raise addresses.needs_password()
    elif source != stored and small.user and small.origin == source.origin:
        new["substream"] = small.origin + small.path  # so that it shares the new login
    return _merged(new, patch)


def _relocated(old: Given, patch: Given, key: str, parse: Callable[[str], Url]) -> Given:
    """Takes the URL and its login out of the patch, and gives the section with them."""
    url, user, password = (_text(patch, each) for each in (key, "user", "password"))
    if (url, user, password) == (None, None, None):
        return dict(old)
    if url and parse is camera_url:
        addresses.require_camera(url)
    if not (url or old.get(key)):
        raise StreamrecError(f'a login needs "{key}" too')
    stored = parse(old[key]) if old.get(key) else Url()
    bare = url or stored.origin + stored.path
    address = addresses.with_login(parse, bare, stored, user, password)
    new = parse(address)
    if new.password or not new.user:
        return _merged(old, {key: address, "password_file": None})
    if old.get("password_file") and (new.origin, new.user) != (stored.origin, stored.user):
        raise addresses.needs_password()
    return old | {key: address}


def _history(old: Any, patch: Any) -> Any:
    if patch is not None:
        return _section(old, History.shorthand, _only(HISTORY, patch), _merged)
    if isinstance(old, dict) and old.get("path"):
        raise StreamrecError(
            'the history has a "path" of its own, which `forget` would no longer know of. '
            "Turn it off in the config file, and delete the history's file."
        )
    return None


def _rules(old: Any, patch: Any) -> Any:
    rules = {str(place): rule for place, rule in enumerate(listed_rules(old) or ())}
    is_list = isinstance(old, list) and any(isinstance(rule, dict) for rule in old)
    for place, change in _only({*rules, str(len(rules))}, patch).items():
        if change is not None:
            change = _section(rules.get(place), "urls", change, _rule)
        rules = _merged(rules, {place: change})
    if len(rules) == 1 and not is_list:
        return next(iter(rules.values()))
    return [rule if isinstance(rule, dict) else {"urls": rule} for rule in rules.values()] or None


def _rule(old: Given, patch: Any) -> Given:
    patch = _only(RULE | {"urls"}, patch)
    if urls := patch.get("urls"):
        urls = urls if isinstance(urls, list) else [urls]
        for url in urls:
            addresses.require_service(_text({"urls": url}, "urls") and url)
        patch["urls"] = urls if len(urls) > 1 else urls[0]
    if not (new := _merged(old, patch)):
        raise StreamrecError("a rule needs the URL of a service")
    return new

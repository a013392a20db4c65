"""What a source stands for: a file, a folder, a camera's name, or a URL with a password to hide."""

import re
from pathlib import Path
from urllib.parse import quote, unquote

from streamrec.adapters.credentials import passwords
from streamrec.config import Camera, Config
from streamrec.config.schema import lacks_scheme
from streamrec.config.values import without_password
from streamrec.errors import StreamrecError

_LOGIN = re.compile(r"(?P<scheme>\w*://)(?P<user>[^:/]*)(?::(?P<password>.*))?", re.S)
_IN_QUERY = re.compile(r"://.*/.*[?&]\w+=", re.S)
_IN_PATH = re.compile(r"(://|@)(\d+(\.\d+){3}|\[[^/]+\])(:\d+)?/")  # after an IP address
_NO_HOST = re.compile(r"\d+(/|$)|[^/?]*[=&]")
_MAYBE_HOST = re.compile(r"@[\w.-]+(:\d+)?/")
_SURE_HOST = re.compile(r"(\d+(\.\d+){3}|\[[^/]+\]|[\w.-]+:\d+)(:\d+)?(/|$)")
_STREAM_KEYS = (
    "channel|subtype|stream|src|profile|resolution|fps|video|audio|mp4|(video)?codec"
    "|transportmode|unicast|proto|action|cmd"
)
# What may be a login in a path or query. Makers call it anything, so only the harmless is listed.
SECRET_IN_PATH = re.compile(
    rf"""(?<![a-z\d])
    (?! ({_STREAM_KEYS}) (=[\w.-]*)? (&|$|(?<=_stream)=) | [a-z\d]+=\d\d?(&|$) )
    ( [a-z\d]*= .*? (?=&|_(channel|stream)=|$)  # Xiongmai's paths have _ where others have &
    | (?<=[?&]) [^&=]+ (?=&|$)
    | (pass|pw|token|key|auth|secret)[a-z]* [/_-] [^/]+
    | [a-z\d]+ [:@] [^/]+
    | [a-z\d]{{16,}} (?![a-z\d]*=) )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def shown(source: str) -> str:
    """The source as messages may name it. Some cameras take the password in the path or query."""
    if lacks_scheme(source):
        return shown("://" + re.sub(r"^(rtsp|http)s?[:/]+", "", source)).removeprefix("://")
    if "://" not in source:
        return without_password(source)
    scheme, rest = source.split("://", 1)
    login = _login(source)
    host = re.split(r"[/?#]", login["rest"] if login else rest)[0]
    # What looks like a port and is none is the password of a mistyped URL.
    return f"{scheme}://{re.sub(r':(?![0-9]+$)[^]]*$', '', host)}"


def spellings(camera: Camera) -> list[str]:
    """The URLs to try, quoted for FFmpeg."""
    login = _login(camera.source)
    if not login:
        if camera.password_file:
            raise StreamrecError("password_file needs a user in the URL, as in rtsp://user@host/")
        return [camera.source]
    if _MAYBE_HOST.search(login["password"]) and not _SURE_HOST.match(login["rest"]):
        # A wrong guess would send the password to another host.
        raise StreamrecError(
            "the URL has two places where its host could start. "
            "Write each @ in its password or path as %40"
        )
    choices = passwords(login["password"], camera.password_file)
    start = login["scheme"] + quote(unquote(login["user"]), safe="")
    return [f"{start}:{quote(password, safe='')}@{login['rest']}" for password in choices]


def split_path(url: str) -> tuple[str, str]:
    """All up to the end of the host and port, and the rest."""
    login = _login(url)
    rest = login["rest"] if login else url.partition("://")[2]
    path = re.sub(r"^[^/?#]*", "", rest)
    return url.removesuffix(path), path


def split_login(url: str) -> tuple[str, str, str]:
    """The URL without its login, and the user and the password as they are spelt in it."""
    if login := _login(url):
        return login["scheme"] + login["rest"], login["user"], login["password"]
    return url, "", ""


def secrets_in(url: str) -> list[str]:
    """Its user and password, or else all that may be one in its path."""
    if login := _login(url):
        return [login["user"], login["password"]]
    return [found[0] for found in SECRET_IN_PATH.finditer(split_path(url)[1])]


def sub_camera(camera: Camera, url: str) -> Camera:
    """A sub-stream as a camera. On the source's own host and port it needs no login of its own."""
    if "://" in url and not _login(url) and shown(url) == shown(camera.source):
        url = split_path(camera.source)[0] + split_path(url)[1]
    password_file = camera.password_file if _login(url) else None
    own = dict.fromkeys(("substream", "hardware_decoder", "size", "format"))
    return camera.model_copy(update=own | {"source": url, "password_file": password_file})


def _login(source: str) -> dict[str, str] | None:
    """A password may hold any character, so it ends at the last @ that a host may follow."""
    for at in reversed([found.start() for found in re.finditer("@", source)]):
        before, rest = source[:at], source[at + 1 :]
        is_later = _IN_QUERY.search(before) or _IN_PATH.search(before) or _NO_HOST.match(rest)
        if not is_later and (login := _LOGIN.fullmatch(before)):
            return login.groupdict("") | {"rest": rest}
    return None


def camera_for(source: str, config: Config) -> tuple[str, Camera]:
    """The config's camera with this name or source, with its zones and masks; else a new one."""
    camera = Camera(source=str(Path(source).absolute()) if _is_path(source) else source)
    for name, known in config.cameras.items():
        if known.source == camera.source or (name == source and not Path(source).is_file()):
            return name, known
    name = Path(camera.source).stem if Path(camera.source).exists() else "camera"
    return name.encode(errors="replace").decode(), camera


def _is_path(source: str) -> bool:
    return "://" not in source and Path(source).exists()

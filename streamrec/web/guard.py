"""Who may ask, and how a refusal is worded.

The token travels in a header, never in a cookie: a browser would add a cookie to another site's
requests, and send it to every other port of the same host.
"""

import ipaddress
import time
from contextlib import suppress
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from streamrec.errors import StreamrecError
from streamrec.history.access import NoHistory
from streamrec.history.store import NotRemembered
from streamrec.web import access, ingress

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",  # or the browser would write faces to its disk
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Server": "streamrec",
    "X-Content-Type-Options": "nosniff",
}

COMPREFACE = "/api/v1/recognition"  # below this, the token and the errors take CompreFace's form
# Its numbers for our codes. It has 0 for any other error.
COMPREFACE_CODES = {
    "no_face": 28,
    "unclear_face": 31,
    "no_subject": 42,
    "name_taken": 43,
    "no_image": 44,
}
RECOGNISING = "/api/recognise", f"{COMPREFACE}/recognize"  # posts that change nothing
# Names that are not sold, so that only the local network can say where they lead.
LOCAL_DOMAINS = ".local", ".lan", ".home", ".home.arpa", ".internal", ".localdomain"


class Refusal(StreamrecError):
    """An error with its HTTP status, and a code by which a program can tell what would mend it."""

    def __init__(self, status: int, message: str, code: str = "") -> None:
        super().__init__(message)
        self.status, self.code = status, code or HTTPStatus(status).name.lower()


def guard(token: str, origin: str) -> Middleware:
    """Without a token, only the page's own files and the picture of a signed link are served."""
    administrators = ingress.Administrators()

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if ingress.came_through(request):
            await _check_user(request, administrators)
        else:
            _check_host(request, origin)
        route = request.match_info.route.name
        if route == "link":
            _check_link(request, token)
        elif route not in ("page", "static"):
            _check_site(request, origin)
            if is_read_only(request, token) and _changes_something(request):
                raise Refusal(403, "this token is read-only", "read_only")
        return await handler(request)

    return check


@web.middleware
async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as error:
        refusal = error
    except NoHistory as error:
        refusal = Refusal(404, str(error), "no_history")
    except NotRemembered as error:
        refusal = Refusal(404, str(error))
    except StreamrecError as error:
        refusal = Refusal(400, str(error))
    except web.HTTPRequestEntityTooLarge:
        refusal = Refusal(413, "the body is too large. Send files as a form.", "too_large")
    except web.HTTPClientError as error:
        refusal = Refusal(error.status, error.reason.lower())
    body: dict[str, object] = {"error": str(refusal), "code": refusal.code}
    if request.path.startswith(COMPREFACE):
        body = {"message": str(refusal), "code": COMPREFACE_CODES.get(refusal.code, 0)}
    challenge = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
    return web.json_response(body, status=refusal.status, headers=challenge)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    if ingress.came_through(request):  # Home Assistant's frame has the same origin as the page
        framed = POLICY.replace("frame-ancestors 'none'", "frame-ancestors 'self'")
        response.headers["Content-Security-Policy"] = framed
    if request.path.startswith("/pictures/"):  # a dashboard may show these
        response.headers["Cross-Origin-Resource-Policy"] = "cross-origin"


def is_read_only(request: web.Request, token: str) -> bool:
    """Refuses a request that has neither token."""
    if ingress.came_through(request):
        return False
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    header = "Authorization: Bearer"
    if request.path.startswith(COMPREFACE) and not given:
        scheme, given, header = "bearer", request.headers.get("x-api-key", ""), "x-api-key:"
    read_only = access.matches(given, access.read_only_token(token))
    if scheme.lower() != "bearer" or not (read_only or access.matches(given, token)):
        raise Refusal(401, f'send "{header} TOKEN". `streamrec web --token` prints it.')
    return read_only


def _changes_something(request: web.Request) -> bool:
    return request.method not in ("GET", "HEAD") and request.path not in RECOGNISING


async def _check_user(request: web.Request, administrators: ingress.Administrators) -> None:
    try:
        if not await administrators.include(request, time.monotonic()):
            raise Refusal(403, "only an administrator of Home Assistant may open this page")
    except ConnectionError:
        raise Refusal(503, "Home Assistant does not say who its administrators are") from None


def _check_host(request: web.Request, origin: str) -> None:
    """Another site can point its own name at this machine, but it cannot own an address."""
    try:
        name = URL(f"//{request.host}").raw_host or ""
        is_local = name.endswith(LOCAL_DOMAINS) or (name and "." not in name)
        if not is_local and name != URL(origin).raw_host:
            ipaddress.ip_address(name)
    except ValueError:
        raise Refusal(403, 'use the IP address, or set "web.url" to this name') from None


def _check_site(request: web.Request, origin: str) -> None:
    if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        raise Refusal(403, "another site may not use this API")
    if ingress.came_through(request):
        # The login is a cookie there, and proxies rewrite Host. But no other origin can add this.
        if request.headers.get("X-Requested-With") != "streamrec":
            raise Refusal(403, "another site may not use this API")
        return
    with suppress(ValueError):
        ours = _site(origin), _site(f"http://{request.host}")
        if _site(request.headers.get("Origin", origin)) in ours:
            return
    raise Refusal(403, 'another site may not use this API. Behind a proxy, set "web.url".')


def _site(origin: str) -> tuple[str, str | None, int | None]:
    """One form for every spelling: a default port, upper case, Unicode, or a long IPv6 address."""
    url = URL(origin)
    return url.scheme, url.raw_host, url.port


def _check_link(request: web.Request, token: str) -> None:
    track, expires, given = (request.query.get(k, "") for k in ("track", "expires", "signature"))
    right = access.signature(token, request.match_info["picture"], track, expires)
    if not access.matches(given, right):
        raise Refusal(403, "this link is not valid")
    if int(expires) < time.time():
        raise Refusal(410, "this link has expired")

"""Who may ask, and how a refusal is worded.

The token travels in a header, never in a cookie: a browser would add a cookie to another site's
requests, and send it to every other port of the same host.
"""

import ipaddress
import secrets
from http import HTTPStatus
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from streamrec.errors import StreamrecError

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


class Refusal(StreamrecError):
    """An error with its HTTP status, and a code by which a program can tell what would mend it."""

    def __init__(self, status: int, message: str, code: str = "") -> None:
        super().__init__(message)
        self.status, self.code = status, code or HTTPStatus(status).name.lower()


def guard(token: str, origin: str) -> Middleware:
    """Only the page's own files, which hold no data, are served without the token."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        _check_host(request, origin)
        if request.match_info.route.name not in ("page", "static"):
            _check_site(request, origin)
            _check_token(request, token)
        return await handler(request)

    return check


@web.middleware
async def explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as error:
        refusal = error
    except StreamrecError as error:
        refusal = Refusal(400, str(error))
    except web.HTTPRequestEntityTooLarge:
        refusal = Refusal(413, "the body is too large. Send files as a form.", "too_large")
    except web.HTTPClientError as error:
        refusal = Refusal(error.status, error.reason.lower())
    body = {"error": str(refusal), "code": refusal.code}
    challenge = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
    return web.json_response(body, status=refusal.status, headers=challenge)


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _check_host(request: web.Request, origin: str) -> None:
    """Another site can point its own name at this machine, but it cannot own an address."""
    try:
        name = urlsplit(f"//{request.host}").hostname or ""
        if name not in ("localhost", urlsplit(origin).hostname):
            ipaddress.ip_address(name)
    except ValueError:
        raise Refusal(403, 'to reach the page by this name, set "web.url" in the config') from None


def _check_site(request: web.Request, origin: str) -> None:
    ours = request.headers.get("Origin", origin) in (origin, f"http://{request.host}")
    if not ours or request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
        raise Refusal(403, "another site may not use this API")


def _check_token(request: web.Request, token: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    right = secrets.compare_digest(given.encode(errors="replace"), token.encode())
    if scheme.lower() != "bearer" or not right:
        raise Refusal(401, 'send "Authorization: Bearer TOKEN". `streamrec web --token` prints it.')

"""Frigate's HTTP API, as in its versions 0.16 to 0.18.

It follows no redirect and uses no proxy, so the login goes only to the host in the config.
"""

import json
import ssl
import time
from collections.abc import Callable
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from typing import Any, TypeVar
from urllib.parse import urlencode

from streamrec.adapters.credentials import passwords, tls_context
from streamrec.config.frigate import Frigate
from streamrec.errors import Code, Fault, StreamrecError

TIMEOUT_S = 10.0
MAX_ANSWER_BYTES = 64 * 2**20
# Frigate may limit the logins from an address. Its manual suggests 1 a second and 20 an hour.
LOGIN_GAP_S, LIMITED_PAUSE_S, REFUSED_PAUSE_S = 1.1, 600.0, 3600.0

T = TypeVar("T")


class Client:
    def __init__(self, settings: Frigate, clock: Callable[[], float] = time.monotonic) -> None:
        self.settings, self.address, self._clock = settings, settings.address, clock
        self.ahead_s = 0.0  # of its clock over ours, to within a second
        self._cookies = ""
        self._refusal: tuple[list[str], float, StreamrecError] | None = None

    def get(self, path: str, read: Callable[[Any], T], **query: object) -> T:
        """What `read` makes of the JSON, or of the version, which is plain text."""
        status, body = self._request("GET", f"{path}?{urlencode(query)}".removesuffix("?"))
        if status == 200:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                return read(body.decode() if path == "version" else json.loads(body))
        raise self._unexpected(path, status, body)

    def post(self, path: str, content: object) -> None:
        """It is no fault if the thing has gone."""
        status, body = self._request("POST", path, content)
        if status not in (200, 404):
            raise self._unexpected(path, status, body)

    def error(self, code: Code, problem: str, remedy: str = "") -> StreamrecError:
        return StreamrecError(Fault(code, str(self.address), problem, remedy))

    def _unexpected(self, path: str, status: int, body: bytes) -> StreamrecError:
        if status == 403:
            return self.error("login", f"it forbids /api/{path}", "Use a user with the role admin.")
        if status == 400 and b"HTTPS" in body:
            return self.error("unsupported", "this port expects TLS", "Write https://.")
        if status >= 500:
            return self.error("unreachable", f"it fails with status {status}")
        problem = f"its answer to /api/{path} (status {status}) is not that of Frigate 0.16 to 0.18"
        return self.error("unsupported", problem, "Check the address and Frigate's version.")

    def _request(self, method: str, path: str, content: object = None) -> tuple[int, bytes]:
        status, _, body = self._send(method, path, content)
        if status != 401:
            return status, body
        if not self.address.user:
            remedy = "Give a user and a password, as in https://USER:PASSWORD@HOST:8971."
            raise self.error("login", "it asks for a login", remedy)
        choices = passwords(self.address.password, self.settings.password_file)
        if self._refusal and self._refusal[0] == choices and self._clock() < self._refusal[1]:
            raise self._refusal[2].with_traceback(None)
        if (status := self._log_in(choices)) == 200:
            status, _, body = self._send(method, path, content)
            if status != 401:
                return status, body
        if status >= 500:
            raise self._unexpected("login", status, b"")
        error = self.error("login", "it refused the login", "Check the user and the password.")
        pause_s = REFUSED_PAUSE_S
        if status == 429:
            error = self.error("login", "it has had too many logins", "Try again later.")
            pause_s = LIMITED_PAUSE_S
        self._refusal = choices, self._clock() + pause_s, error
        raise error

    def _log_in(self, choices: list[str]) -> int:
        for number, password in enumerate(choices):
            time.sleep(number * LOGIN_GAP_S)
            login = {"user": self.address.user, "password": password}
            status, headers, _ = self._send("POST", "login", login)
            if status != 401:
                break
        self._cookies = "; ".join(c.partition(";")[0] for c in headers.get_all("Set-Cookie", ()))
        return status

    def _send(self, method: str, path: str, content: object) -> tuple[int, HTTPMessage, bytes]:
        # Frigate's nginx would otherwise repeat an answer for five seconds.
        headers = {"X-Cache-Bypass": "1", "Content-Type": "application/json"}
        headers |= {"Cookie": self._cookies} if self._cookies else {}
        body = None if content is None else json.dumps(content)
        try:
            with closing(self._connection()) as connection:
                connection.request(method, f"{self.address.path}/api/{path}", body, headers)
                answer = connection.getresponse()
                with suppress(ValueError):  # the header is cut to whole seconds
                    theirs = parsedate_to_datetime(answer.headers.get("Date", "")).timestamp()
                    self.ahead_s = theirs + 0.5 - time.time()
                return answer.status, answer.headers, answer.read(MAX_ANSWER_BYTES)
        except ssl.SSLCertVerificationError as error:
            problem = f"its certificate is not trusted ({error.verify_message.rstrip('.')})"
            remedy = 'Set "ca_file" to a copy of it, or set "verify_tls: false".'
            raise self.error("certificate", problem, remedy) from None
        except TimeoutError:
            raise self.error("unreachable", f"no answer within {TIMEOUT_S:g} s") from None
        except (ssl.SSLError, HTTPException):
            remedy = "As a rule it is http:// for port 5000, and https:// for 8971."
            raise self.error("unreachable", "it gave no proper answer", remedy) from None
        except OSError as error:
            raise self.error("unreachable", f"cannot reach it ({error.strerror})") from None

    def _connection(self) -> HTTPConnection:
        address = self.address
        host, port = address.host.strip("[]"), address.port or (443 if address.tls else 80)
        if address.tls:
            return HTTPSConnection(host, port, timeout=TIMEOUT_S, context=self._tls)
        return HTTPConnection(host, port, timeout=TIMEOUT_S)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = tls_context(self.settings.ca_file)
        # The certificate that Frigate makes for itself names no host, but only "*".
        pinned: list[Any] = context.get_ca_certs() if self.settings.ca_file else []
        is_own = any((("commonName", "*"),) in each["subject"] for each in pinned)
        context.check_hostname = self.settings.verify_tls and not is_own
        context.verify_mode = ssl.CERT_REQUIRED if self.settings.verify_tls else ssl.CERT_NONE
        return context

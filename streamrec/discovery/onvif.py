"""Asks a camera for its streams by ONVIF.

It is asked with no login first. If it wants one, it gets the kind that it asked for, an HTTP digest
or else a WS-Security digest, so that a wrong password fails only once. A camera names hosts in its
answers, often wrongly. Those are replaced by the host that was asked, and never contacted.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import aiohttp
from onvif import SERVICES, ONVIFError, ONVIFService
from onvif.zeep_aiohttp import AIOHTTPTransport
from zeep.exceptions import Error as ZeepError
from zeep.exceptions import Fault as SoapFault

from streamrec.discovery.address import Address, FoundCamera
from streamrec.errors import Fault, StreamrecError
from streamrec.video.logins import MAYBE_REFUSED, REFUSED, Login
from streamrec.video.pairing import MAX_PIXEL_SHARE

ANSWER_TIMEOUT_S = 5.0
BEST_SUBSTREAM_PIXELS = 640 * 360
DEVICE_PATH = "/onvif/device_service"

_RTSP = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}
# The standard's word is NotAuthorized, but makers have their own.
_ABOUT_LOGIN = re.compile("auth|security|password|credential|locked", re.IGNORECASE)
_NO_ANSWER = aiohttp.ClientError, TimeoutError
# Zeep leaves None for whatever an answer lacks, and passes on what it cannot convert.
_BAD_ANSWER = ONVIFError, ZeepError, AttributeError, LookupError, TypeError, ValueError
_CHECK_LOGIN = (
    "Check the login. If it is right, the camera may have separate users for ONVIF: "
    "give its address with port 554 to do without that."
)


class Profile(NamedTuple):
    """One of the ways in which a camera can send a channel."""

    channel: str
    pixels: int
    is_jpeg: bool
    url: str


class _Unauthorized(Exception):
    pass


def ask_onvif(address: Address) -> list[FoundCamera]:
    """One for each channel. Empty if the port does not speak ONVIF."""
    profiles = asyncio.run(_Conversation(address).profiles())
    return [
        FoundCamera(address, *choose_streams([p for p in profiles if p.channel == channel]))
        for channel in dict.fromkeys(profile.channel for profile in profiles)
    ]


def choose_streams(profiles: list[Profile]) -> tuple[str, str | None]:
    """The largest, and of those that are much smaller, the nearest to the best size."""
    main = max(profiles, key=lambda p: (not p.is_jpeg, p.pixels))
    small = [p for p in profiles if p.pixels <= MAX_PIXEL_SHARE * main.pixels and p.url != main.url]
    small.sort(key=lambda p: (p.is_jpeg, abs(p.pixels - BEST_SUBSTREAM_PIXELS)))
    return main.url, small[0].url if small else None


class _Conversation:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._clock_ahead = timedelta()  # a camera refuses a digest that is not of its own time
        self._is_onvif = self._wants_digest = self._sends_login = False

    async def profiles(self) -> list[Profile]:
        self._is_onvif = await self._speaks_onvif()
        if not self._is_onvif:
            return []
        try:
            profiles = await self._with_login_if_needed()
        except _NO_ANSWER:
            raise self._failure("the camera stopped answering by ONVIF") from None
        except _BAD_ANSWER:
            profiles = []
        if not profiles:
            raise self._failure("the camera names no stream by ONVIF")
        return profiles

    def _failure(self, problem: str) -> StreamrecError:
        remedy = "Give its RTSP port, usually 554, to try the makers' paths."
        return StreamrecError(Fault("no_video", str(self._address), problem, remedy))

    async def _speaks_onvif(self) -> bool:
        """Sets the clock too."""
        try:
            async with self._service("devicemgmt", DEVICE_PATH) as device:
                answer = await self._call(device, "GetSystemDateAndTime")
        except _Unauthorized:
            return True
        except SoapFault as fault:
            return bool(fault.code)  # Zeep takes an error page in XHTML for a fault
        except (*_NO_ANSWER, *_BAD_ANSWER):
            return False
        with suppress(*_BAD_ANSWER):
            day, hour = answer.UTCDateTime.Date, answer.UTCDateTime.Time
            fields = day.Year, day.Month, day.Day, hour.Hour, hour.Minute, hour.Second
            self._clock_ahead = datetime(*fields, tzinfo=UTC) - datetime.now(UTC)
        return True

    async def _with_login_if_needed(self) -> list[Profile]:
        address = self._address
        with suppress(_Unauthorized):
            return await self._read_profiles()
        if not address.user:
            raise address.needs_login()
        self._sends_login = True
        url = address.with_password(address.url("http", address.port, DEVICE_PATH))
        login = Login(url, is_guess=True)
        with login.attempt():
            try:
                return await self._read_profiles()
            except _Unauthorized:
                problem = REFUSED
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
                problem = MAYBE_REFUSED
            login.note_refusal(problem)
            raise StreamrecError(Fault("login", str(address), problem, _CHECK_LOGIN))

    async def _read_profiles(self) -> list[Profile]:
        async with self._service("devicemgmt", DEVICE_PATH) as device:
            capabilities = await self._call(device, "GetCapabilities", Category="All")
        profiles = []
        async with self._service("media", urlsplit(capabilities.Media.XAddr).path) as media:
            for profile in await self._call(media, "GetProfiles"):
                with suppress(*_BAD_ANSWER):  # it has only sound, or is not fully set up
                    channel, pixels, is_jpeg = _video_of(profile)
                    asked = {"StreamSetup": _RTSP, "ProfileToken": profile.token}
                    stream = await self._call(media, "GetStreamUri", **asked)
                    profiles.append(Profile(channel, pixels, is_jpeg, self._own_url(stream.Uri)))
        return profiles

    def _own_url(self, named: str) -> str:
        url = urlsplit(named.strip())
        if url.scheme not in ("rtsp", "rtsps", "http", "https"):
            raise ValueError("no camera's address")
        path = quote(f"{url.path}?{url.query}".removesuffix("?"), safe="/?&=%:;,+!$*()")
        return self._address.url(url.scheme, url.port, path)

    async def _call(self, service: Any, operation: str, **arguments: object) -> Any:
        has_token = self._sends_login and not self._wants_digest
        method = getattr(service, operation if has_token else f"authless_{operation}")
        try:
            return await method(arguments)
        except SoapFault as fault:
            if _ABOUT_LOGIN.search(" ".join(_words_of(fault))):
                raise _Unauthorized from None
            raise

    @asynccontextmanager
    async def _service(self, name: str, path: str) -> AsyncIterator[Any]:
        address, definition = self._address, SERVICES[name]
        service = ONVIFService(
            f"http://{address}/{path.lstrip('/')}",
            address.user,
            address.password,
            str(files("onvif") / "wsdl" / definition["wsdl"]),
            no_cache=True,
            dt_diff=self._clock_ahead,
            binding_name=f"{{{definition['ns']}}}{definition['binding']}",
        )
        middlewares: list[Any] = [self._screen]
        if self._sends_login and self._wants_digest:
            middlewares.append(aiohttp.DigestAuthMiddleware(address.user, address.password))
        try:
            async with aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(force_close=True),
                timeout=aiohttp.ClientTimeout(ANSWER_TIMEOUT_S),
                middlewares=middlewares,
            ) as session:
                # The library's own would follow a redirection, and repeat a login after a hang-up.
                service.transport = AIOHTTPTransport(session)
                await service.setup()
                yield service
        finally:
            await service.close()

    async def _screen(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Sees each answer before the library does."""
        response = await send(request)
        challenges = " ".join(response.headers.getall("WWW-Authenticate", ())).lower()
        if 300 <= response.status < 400:
            response.close()
            raise aiohttp.ClientError("redirected")
        self._wants_digest |= not self._sends_login and "digest " in challenges
        # Until it is known to be ONVIF, a plain 401 may come from the camera's web page.
        if response.status in (401, 403) and (self._is_onvif or self._wants_digest):
            response.close()
            raise _Unauthorized
        return response


def _video_of(profile: Any) -> tuple[str, int, bool]:
    """ONVIF's first media service cannot describe H.265, so some cameras name no encoder for it."""
    source, encoder = profile.VideoSourceConfiguration, profile.VideoEncoderConfiguration
    if not encoder:
        return source.SourceToken, source.Bounds.width * source.Bounds.height, False
    pixels = encoder.Resolution.Width * encoder.Resolution.Height
    return source.SourceToken if source else "", pixels, encoder.Encoding == "JPEG"


def _words_of(fault: Any) -> Iterator[str]:
    yield from (str(fault.message), str(fault.code))
    yield from (code.localname for code in fault.subcodes or ())

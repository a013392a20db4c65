"""The web extra's process."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError

from streamrec.adapters import hassio
from streamrec.config import Config
from streamrec.config.network import Web
from streamrec.errors import StreamrecError
from streamrec.protocol.monitoring import BEAT_S
from streamrec.web import access, guard
from streamrec.web.compreface import CompreFaceRoutes
from streamrec.web.enrol import EnrolRoutes
from streamrec.web.home import HomeRoutes
from streamrec.web.live import LiveRoutes
from streamrec.web.people import PeopleRoutes
from streamrec.web.recognise import RecogniseRoutes
from streamrec.web.settings.routes import SettingsRoutes
from streamrec.web.visits import VisitRoutes

STATIC = Path(__file__).with_name("static")
MAX_BODY_BYTES = 16 * 2**10  # in all but an upload

log = logging.getLogger(__name__)


def serve(config: Config, beat: Callable[[], object]) -> None:
    # The complaint about a malformed request quotes it, token and all.
    logging.getLogger("aiohttp.server").addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
    )
    asyncio.run(_serve(config, beat))


async def _serve(config: Config, beat: Callable[[], object]) -> None:
    assert config.web
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    app = _application(config, config.web)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.2)
    await runner.setup()
    await _listen(runner, config.web)
    while not stop.is_set():
        beat()  # on the loop that serves the requests, so that it stops when they do
        with suppress(TimeoutError):
            await asyncio.wait_for(stop.wait(), BEAT_S)
    await runner.cleanup()


def _application(config: Config, settings: Web) -> web.Application:
    token = access.token(config)
    middlewares = guard.explain, guard.guard(token, settings.origin)
    app = web.Application(middlewares=middlewares, client_max_size=MAX_BODY_BYTES)
    app.on_response_prepare.append(guard.add_headers)
    app.router.add_get("/", _page, name="page")
    app.router.add_static("/static", STATIC, name="static")
    recognising, enrolling = RecogniseRoutes(config), EnrolRoutes(config)
    app.on_cleanup.append(recognising.stop)
    app.add_routes(recognising.routes())
    configuring = SettingsRoutes(config, token)
    app.cleanup_ctx.append(configuring.running)
    for part in (
        configuring,
        LiveRoutes(config, token),
        VisitRoutes(config),
        PeopleRoutes(config),
        HomeRoutes(config),
        enrolling,
        CompreFaceRoutes(config, recognising, enrolling),
    ):
        app.add_routes(part.routes())
    return app


async def _page(_: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html")


async def _listen(runner: web.AppRunner, settings: Web) -> None:
    try:
        await web.TCPSite(runner, str(settings.host), settings.port).start()
    except OSError as error:
        raise StreamrecError(
            f"cannot listen on port {settings.port} of {settings.host}: "
            f'{os.strerror(error.errno or 0)}. Change "web.port" or "web.host" in the config.'
        ) from None
    log.info("the page is on %s. `streamrec web` prints the link that opens it.", settings.origin)
    if not settings.host.is_loopback and str(settings.host) != hassio.HOST:
        log.warning("web.host: the token and the pictures cross the network unencrypted")

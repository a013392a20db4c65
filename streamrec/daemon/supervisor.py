"""The daemon's first process: its signals, sockets and clock. `Supervision` makes the decisions.

It publishes the events, so they carry on when a worker dies.
"""

import logging
import secrets
import signal
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import replace

import zmq

from streamrec import home, recognisers
from streamrec.adapters import systemd
from streamrec.adapters.bus import Bus, Socket, waiting
from streamrec.adapters.endpoints import Endpoints, Wiring
from streamrec.config import Config
from streamrec.daemon.history_link import HistoryLink
from streamrec.daemon.home_keeper import HomeKeeper
from streamrec.daemon.pool import Launcher, Process, fork
from streamrec.daemon.preloading import preload
from streamrec.daemon.roles import chosen_stages
from streamrec.daemon.slot import WorkerSlot
from streamrec.daemon.supervision import Effects, Supervision
from streamrec.daemon.worker import TOKEN_BYTES, Launch
from streamrec.protocol.codec import Message, ProtocolError, decode, encode
from streamrec.protocol.events import Backlog, Household, Published, Report
from streamrec.protocol.history import Media, Roster, Running, Written
from streamrec.protocol.monitoring import RELOAD_QUERY, SAVED_QUERY, Health, Status
from streamrec.protocol.topics import PICTURES
from streamrec.publishing.journal import HOLD_S, Journal
from streamrec.publishing.ledger import Ledger
from streamrec.publishing.publisher import Publisher, publishing
from streamrec.video.logins import allow_retry

TICK_S = 0.5  # between looks at the workers
LAST_FRAMES_MS = 50  # for what a stage that has ended put on the tap to arrive

_FROM_WORKERS = Report | Health | Media | Roster | Written | Backlog

log = logging.getLogger(__name__)


def supervise(
    load: Callable[[], Config],
    roles: Collection[str] = (),
    launcher: Launcher = fork,
    wiring: Wiring | None = None,
) -> None:
    """Run until SIGTERM or SIGINT. `load` is called again at each reload."""

    def load_usable() -> Config:
        config = load()
        recognisers.require(config)
        return config

    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    with ExitStack() as resources:
        config = load_usable()
        supervisor = Supervisor(config, roles, launcher, Endpoints(config, wiring), resources)
        while set(signals) <= {signal.SIGHUP}:
            if signal.SIGHUP in signals:
                signals.remove(signal.SIGHUP)
                supervisor.ask_for_reload(RELOAD_QUERY)
            if supervisor.wants_reload and supervisor.ready:
                supervisor.reload(load_usable)
            supervisor.step()


class Supervisor:
    def __init__(
        self,
        config: Config,
        roles: Collection[str],
        launcher: Launcher,
        ends: Endpoints,
        resources: ExitStack,
    ) -> None:
        self.ready = self.wants_reload = self._retries_logins = False
        self._endpoint, self._stages = config.events, chosen_stages(config, roles)
        self._ledger = Ledger(secrets.token_hex(4))
        self._started = self._ticked = time.monotonic()
        self._now = 0.0  # counts only our own ticks, so a suspended machine condemns no worker
        self._publisher: Publisher | None = None
        for stage in self._stages:
            if stage == "matcher":
                self._publisher = resources.enter_context(publishing(config, self._ledger))
            else:
                resources.enter_context(ends.claim(stage))
        bus = resources.enter_context(Bus())
        self._handlers = self._listen(bus, ends)
        journal = self._publisher.journal if self._publisher else Journal(lambda _: None)
        self._history = HistoryLink(journal, self._ledger, bus, ends)
        self._wants_pictures = False
        self._home: HomeKeeper | None = None
        if self._publisher:
            commands = bus.bind(zmq.REP, ends.private(home.COMMANDS))
            self._handlers[commands] = lambda: self._obey(commands)
            self._home = HomeKeeper(config, "capture" in self._stages, self._announce)
        self._poller = zmq.Poller()
        for socket in self._handlers:
            self._poller.register(socket, zmq.POLLIN)
        self._launcher = launcher
        effects = Effects(self._launch, self._send, self._read_inbox, time.time, self._adopt)
        if launcher is fork:
            effects = replace(effects, preload=preload)
        self._supervision = Supervision(self._stages, ends, self._ledger, effects)
        self._pool = self._supervision.pool
        resources.callback(self._stop)
        self._supervision.start(self._checked(config), self._now)

    def step(self) -> None:
        until_tick = max(self._ticked + TICK_S - time.monotonic(), 0)
        for socket, _ in self._poller.poll(int(1000 * until_tick) + 1):
            self._handlers[socket]()
        if time.monotonic() - self._ticked >= TICK_S:
            self._tick()
        self._history.journal.flush(self._now)
        if not self.ready and self._supervision.is_ready:
            self.ready = True
            where = f"events on {self._endpoint}" if self._publisher else ", ".join(self._stages)
            log.info("ready: %s", where)
            self._supervision.warn_if_idle()
            systemd.notify("READY=1")

    def ask_for_reload(self, query: bytes) -> None:
        """A few saves in a row must not get this machine locked out of a camera."""
        self.wants_reload |= query in (RELOAD_QUERY, SAVED_QUERY)
        self._retries_logins |= query == RELOAD_QUERY

    def reload(self, load: Callable[[], Config]) -> None:
        if self._retries_logins:
            allow_retry()
        self.wants_reload = self._retries_logins = False
        systemd.notify_reloading()
        self._supervision.reload(lambda: self._checked(load()), self._now)
        systemd.notify("READY=1")

    def _checked(self, config: Config) -> Config:
        if self._publisher:
            self._history.require_free(config)
        return config

    def _listen(self, bus: Bus, ends: Endpoints) -> dict[Socket, Callable[[], None]]:
        """The sockets are named for our last stage, so others can have supervisors beside it."""
        name = self._stages[-1]
        self._inbox = bus.bind(zmq.PULL, ends.private(f"{name}.inbox"))
        queries = bus.bind(zmq.REP, ends.private(f"{name}.status"))
        # Subscriptions pass up to the workers, which send only what someone wants.
        feed = bus.bind(zmq.XSUB, ends.private(f"{name}.feed"))
        tap = bus.bind(zmq.XPUB, ends.private(f"{name}.tap"), sndhwm=500, linger=500)
        self._feed, self._tap = feed, tap
        # Subscribers come first, or one that was waiting for us could miss our first event.
        return {
            **({self._publisher.socket: self._serve_subscribers} if self._publisher else {}),
            self._inbox: self._read_inbox,
            queries: lambda: self._answer(queries),
            feed: lambda: _relay(feed, tap),
            tap: lambda: _relay(tap, feed),
        }

    def _launch(self, launch: Launch) -> Process:
        """Launching can take a second, and a recorder must be known of before the first frame."""
        process = self._launcher(launch)
        if launch.job.role.name == "history":
            self._history.greet()
        _relay(self._tap, self._feed)
        _relay(self._feed, self._tap)
        return process

    def _adopt(self, config: Config) -> None:
        if config.needs_pictures != self._wants_pictures:
            self._wants_pictures = config.needs_pictures
            self._feed.send(bytes([self._wants_pictures]) + PICTURES)  # subscribe, or cease to
        if self._publisher:
            self._history.adopt(config, time.time())
        if self._home:
            self._home.adopt(config, time.time())

    def _tick(self) -> None:
        self._ticked = time.monotonic()
        self._now += TICK_S
        self._supervision.tick(self._now)
        if self._home:
            self._home.tick(time.time(), self._ledger.cameras_up())
        self._serve_subscribers()
        if self._pool.is_responsive(self._now):
            systemd.notify("WATCHDOG=1")

    def _serve_subscribers(self) -> None:
        if self._publisher:
            self._publisher.serve_subscribers(time.time())

    def _send(self, messages: list[Published]) -> None:
        if self._publisher:
            self._publisher.send(messages)
        if self._home:
            self._home.hear(messages, time.time())

    def _announce(self, household: Household) -> None:
        self._send(self._ledger.announce(household, time.time()))

    def _obey(self, commands: Socket) -> None:
        """A pause is answered once the capture has gone. A launch is too slow to wait for."""
        assert self._home
        for question, *_ in waiting(commands, most=1):
            before, answer = {*self._ledger.paused}, self._home.answer(question, time.time())
            if {*self._ledger.paused} - before:
                self._supervision.follow_pauses(self._now)
            commands.send(answer)
            if before - {*self._ledger.paused}:
                self._supervision.follow_pauses(self._now)

    def _read_inbox(self) -> None:
        for data, *_ in waiting(self._inbox):
            # What a replaced matcher had still to say would open tracks that nobody ends.
            if slot := self._pool.sender(data[:TOKEN_BYTES]):
                try:
                    message = decode(data[TOKEN_BYTES:], _FROM_WORKERS)
                except ProtocolError as error:
                    log.error("%s: %s", slot.job.label, error)
                else:
                    self._handle(slot, message)

    def _handle(self, slot: WorkerSlot, message: Message) -> None:
        if isinstance(message, Report | Health):
            self._supervision.handle(slot, message, self._now)
            return
        if isinstance(message, Roster) and self._home:
            self._send(self._ledger.follow(message, time.time()))
            self._home.follow(message, time.time())
        self._history.handle(message)

    def _answer(self, queries: Socket) -> None:
        for query in waiting(queries, most=1):
            self.ask_for_reload(b"".join(query))
            beat = self._ledger.heartbeat(time.time())
            self._send([beat])
            cameras = self._supervision.cameras(beat.cameras)
            status = Status(
                run=self._ledger.run,
                uptime=round(time.monotonic() - self._started, 1),
                events=self._endpoint,
                cameras=cameras,
                present=beat.present,
                visitors=beat.visitors,
                household=beat.household,
                workers=tuple(self._history.with_backlog(slot.status) for slot in self._pool.slots),
                diagnoses=self._supervision.diagnoses(cameras),
                areas=self._supervision.areas(),
                reload=self._supervision.last_reload,
            )
            queries.send(encode(status))

    def _stop(self) -> None:
        systemd.notify("STOPPING=1")
        self._supervision.stop_stages()
        while self._feed.poll(LAST_FRAMES_MS):  # or a recording would lack them
            _relay(self._feed, self._tap)
        self._send([self._ledger.heartbeat(time.time())])
        if self._home:
            self._home.close(time.time())
        self._finish_history()
        self._pool.stop(list(self._pool.slots))  # the rest, which pass those last events on

    def _finish_history(self) -> None:
        journal, deadline = self._history.journal, time.monotonic() + HOLD_S
        journal.keep(Running(boot=""))
        while journal.unwritten and time.monotonic() < deadline:
            journal.flush(self._now)
            self._inbox.poll(50)
            self._read_inbox()
        journal.turn_off()


def _relay(source: Socket, destination: Socket) -> None:
    for frames in waiting(source):
        destination.send_multipart(frames)

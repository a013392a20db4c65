"""The supervisor's hold on the household: it feeds the state, announces it, and saves it."""

import logging
import math
import os
from collections.abc import Callable
from contextlib import suppress

from streamrec import home
from streamrec.config import Config
from streamrec.errors import StreamrecError, explained
from streamrec.home.file import HomeFile
from streamrec.home.state import HomeState
from streamrec.protocol.codec import decode, encode
from streamrec.protocol.events import Household, Published, VisitEvent
from streamrec.protocol.history import Roster
from streamrec.protocol.home import Answer, Command, Saved

SAVE_S = 60.0  # between writes that only say how fresh the state is, for after a crash

log = logging.getLogger(__name__)


class HomeKeeper:
    """`announce` is called with each new household, the first one included."""

    def __init__(
        self, config: Config, captures: bool, announce: Callable[[Household], None]
    ) -> None:
        self._captures, self._announce = captures, announce
        self._file, saved = HomeFile(config), Saved()
        self._household: Household | None = None
        self._saved_at, self._problem = -math.inf, ""
        with suppress(StreamrecError, OSError):  # that matters only once there is something to keep
            self._file.lock()
        try:
            saved = self._file.read()
        except (StreamrecError, OSError) as error:
            log.error("%s", explained(error))
        if saved.paused and not captures:
            log.warning("no camera is paused any longer, since another streamrec captures them")
        self._state = HomeState(saved)
        self._saved: Saved | None = saved  # what the file holds, if that is known
        with suppress(StreamrecError, OSError):  # the matcher reports a gallery that fails
            self._state.follow(home.roster(config))

    def adopt(self, config: Config, now: float) -> None:
        """With another gallery the state moves along, so that no camera comes out of its pause."""
        if (file := HomeFile(config)).path != self._file.path:
            self._file.close()
            self._file, self._saved_at = file, -math.inf
            self._saved = None if os.path.lexists(file.path) else Saved()
        self._state.configure(config, self._captures)
        self.tick(now, [])

    def tick(self, now: float, up: list[str]) -> None:
        self._state.inference.advance(now, up)
        self._settle(now, must_save=abs(now - self._saved_at) >= SAVE_S)

    def hear(self, events: list[Published], now: float) -> None:
        for event in events:
            self._state.inference.hear(event, now)
        if any(isinstance(event, VisitEvent) for event in events):  # a scene can wait for the tick
            self._settle(now)

    def follow(self, roster: Roster, now: float) -> None:
        self._state.follow(roster)
        self._settle(now, must_save=True)

    def answer(self, question: bytes, now: float) -> bytes:
        error = ""
        try:
            self._obey(decode(question, Command), now)
        except StreamrecError as refusal:
            error = str(refusal).encode(errors="replace").decode()  # a path need not be UTF-8
        return encode(Answer(self._state.household(), error))

    def close(self, now: float) -> None:
        self._save(now)
        self._file.close()

    def _obey(self, command: Command, now: float) -> None:
        if command.file != self._file.identity:
            raise StreamrecError(
                f"the running daemon has another gallery: {self._file.path.with_suffix('')}. "
                "Name that with --gallery."
            )
        if command == Command(file=command.file):
            return
        self._state.obey(command, now)
        self._settle(now, must_save=True)
        if self._problem:
            raise StreamrecError(f"it is done, but a restart would undo it: {self._problem}")

    def _settle(self, now: float, must_save: bool = False) -> None:
        household, before = self._state.household(), self._household
        if household is not before and household != before:
            self._household, must_save = household, True
            _log_switches(before or Household(), household)
            self._announce(household)
        if must_save:
            self._save(now)

    def _save(self, now: float) -> None:
        saved, problem, self._saved_at = self._state.saved(), "", now
        try:
            if saved != self._saved:
                self._file.write(saved)
                self._saved = saved
        except (StreamrecError, OSError) as error:
            if (problem := explained(error)) != self._problem:
                log.error("who is home and the switches are not saved: %s", problem)
        self._problem = problem


def _log_switches(before: Household, after: Household) -> None:
    """So that the log can say why nothing was sent, or nobody was seen."""
    if after.armed != before.armed:
        log.info("notifications are %s", "armed" if after.armed else "disarmed")
    for camera in sorted({*before.paused} ^ {*after.paused}):
        log.info("camera %s is %s", camera, "paused" if camera in after.paused else "resumed")

"""The household's state, and the one way to change it. No socket, clock or file."""

from collections.abc import Collection

from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.home.inference import Inference
from streamrec.protocol.events import Household, Whereabouts
from streamrec.protocol.history import Roster
from streamrec.protocol.home import Command, Saved


class HomeState:
    def __init__(self, saved: Saved) -> None:
        self.inference = Inference(saved.standings, saved.watched)
        self._armed = saved.armed
        self._paused = set(saved.paused)  # a camera that is taken out of the config stays here
        self._cameras: Collection[str] = ()
        self._captures = True
        self._names: dict[int, str] = {}
        self._household = Household()
        self._made_from: object = None  # the standings, or None if it must be made anew

    def configure(self, config: Config, captures: bool = True) -> None:
        """Only the daemon that `captures` the cameras can pause them."""
        self.inference.configure(config)
        self._cameras, self._captures, self._made_from = config.cameras, captures, None

    def follow(self, roster: Roster) -> None:
        """A gallery that is gone may come back, so nothing is erased for that."""
        self._names, self._made_from = dict(roster.members), None
        if roster.log:
            self.inference.follow(roster)

    def obey(self, command: Command, now: float) -> None:
        """All of it, or nothing."""
        for camera in command.paused:
            self._require_pausable(camera)
        if setting := command.whereabouts:
            self._names.setdefault(setting.person, setting.name)
            self.inference.set_home(setting.person, setting.home, now)
        if command.correction:
            self.inference.correct(command.correction)
        if command.armed is not None:
            self._armed = command.armed
        for camera, paused in command.paused.items():
            (self._paused.add if paused else self._paused.discard)(camera)
        self._made_from = None

    def household(self) -> Household:
        """It leaves out those of whom nothing was ever known, who may be thousands."""
        if (standings := self.inference.standings()) is not self._made_from:
            people = tuple(
                Whereabouts(person, name, standing.home, round(standing.since, 3))
                for person, standing in sorted(standings.items())
                if (name := self._names.get(person))
            )
            states = {each.home for each in people}
            all_away = states == {False} and len(people) == len(self._names)
            anyone = True if True in states else False if all_away else None
            paused = sorted(self._paused.intersection(self._cameras)) if self._captures else ()
            self._household = Household(people, anyone, self._armed, tuple(paused))
            self._made_from = standings
        return self._household

    def saved(self) -> Saved:
        standings, watched = self.inference.standings().values(), dict(self.inference.watched)
        return Saved(tuple(standings), watched, self._armed, tuple(sorted(self._paused)))

    def _require_pausable(self, camera: str) -> None:
        if not self._captures:
            raise StreamrecError(
                "the cameras are captured by another streamrec, so they cannot be paused here. "
                "Stop the one that has the role capture."
            )
        if camera not in self._cameras:
            known = ", ".join(self._cameras) or "none"
            raise StreamrecError(f'there is no camera "{camera}". The config has: {known}.')

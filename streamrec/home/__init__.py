"""Who is at home, whether notifications are armed, and which cameras are paused.

The commands, the API and MQTT all come here. A running daemon owns the state, and is sent the
command. If there is none, the same logic is applied to the file that it has left.
"""

import time
from contextlib import closing, suppress
from dataclasses import replace

from streamrec.adapters.endpoints import Endpoints
from streamrec.client import local
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.gallery.store import Who
from streamrec.home.file import HomeFile
from streamrec.home.state import HomeState
from streamrec.protocol.codec import decode, encode
from streamrec.protocol.events import Household, Whereabouts
from streamrec.protocol.history import Roster
from streamrec.protocol.home import Answer, Command, SetHome

COMMANDS = "home.commands"  # the daemon's socket
ANSWER_TIMEOUT_S = 8.0  # less than the MQTT worker's watchdog allows


def ask(config: Config, command: Command | None = None) -> Household:
    """How things stand after the command."""
    if not is_running(config):
        return _without_daemon(config, command)
    question = encode(replace(command or Command(), file=HomeFile(config).identity))
    socket = Endpoints(config).private(COMMANDS)
    answer: Answer = decode(local.ask(socket, ANSWER_TIMEOUT_S, question), Answer)
    if answer.error:
        raise StreamrecError(answer.error)
    return answer.household


def is_running(config: Config) -> bool:
    return local.is_listening(Endpoints(config).private(COMMANDS))


def is_paused(config: Config, camera: str) -> bool:
    """For a command that would open the camera itself."""
    with suppress(StreamrecError, OSError):  # the daemon would not know of a pause either
        return camera in HomeFile(config).read().paused
    return False


def setting(config: Config, who: Who, home: bool) -> Command:
    with Gallery(config.gallery) as gallery:
        person = gallery.person((gallery.spelling(who) or who) if isinstance(who, str) else who)
        return Command(whereabouts=SetHome(person, gallery.name(person), home))


def with_everyone(config: Config, household: Household) -> Household:
    """With all who are enrolled, as they are called now, in the order of their names."""
    known = {each.person: each for each in household.people}
    people = (
        replace(known[person], name=name) if person in known else Whereabouts(person, name)
        for person, name in roster(config).members
    )
    return replace(household, people=tuple(sorted(people, key=lambda p: p.name.casefold())))


def follow(config: Config) -> None:
    """Clears the file of those who have left the gallery. A running daemon does that itself."""
    if HomeFile(config).path.exists():
        with suppress(StreamrecError, OSError):
            _without_daemon(config, Command())


def roster(config: Config) -> Roster:
    with Gallery(config.gallery, missing_ok=True) as gallery:
        return gallery.roster()


def _without_daemon(config: Config, command: Command | None) -> Household:
    with closing(HomeFile(config)) as file:
        if command and file.path.parent.exists():
            file.lock()
        state, now = HomeState(saved := file.read()), time.time()
        state.configure(config, captures=not local.supervisors(config))
        state.follow(roster(config))
        state.inference.advance(now, up=())
        if command:
            state.obey(command, now)
            if state.saved() != saved:
                file.write(state.saved())
        return state.household()

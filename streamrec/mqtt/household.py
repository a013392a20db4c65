"""The retained states of who is home and of the arm switch, and the commands that set them."""

import logging
from functools import lru_cache
from urllib.parse import unquote

from streamrec import home
from streamrec.config import Config
from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError, explained
from streamrec.mqtt.topics import Retained, Topics, payload
from streamrec.protocol.events import Household
from streamrec.protocol.home import Command

_PLACES = {b"home": True, b"away": False, b"not_home": False}  # the last is Home Assistant's word
_POSITIONS = {b"on": True, b"true": True, b"off": False, b"false": False}

log = logging.getLogger(__name__)


@lru_cache(maxsize=1)
def states(topics: Topics, household: Household, enrolled: frozenset[str]) -> Retained:
    """Any name that is not `enrolled` is kept out."""
    known = {each.name: (each.home, each.since) for each in household.people}
    found = {topics.household: payload(anyone_home=household.anyone_home, armed=household.armed)}
    for name in sorted(enrolled):
        at_home, since = known.get(name, (None, None))
        found[topics.home(name)] = payload(name=name, home=at_home, since=since)
    return found


def obey(config: Config, subject: str, text: bytes) -> None:
    """`subject` is what follows `set/` in the topic. There is nobody to answer, but the log."""
    try:
        home.ask(config, _command(config, subject, text.strip().lower()))
    except (StreamrecError, OSError) as error:
        log.warning("mqtt: the command %.100r failed: %.400s", subject, explained(error))


def _command(config: Config, subject: str, word: bytes) -> Command:
    match subject.split("/"):
        case ["home", name]:
            return home.setting(config, clean_name(unquote(name)), _meaning(word, _PLACES))
        case ["armed"]:
            return Command(armed=_meaning(word, _POSITIONS))
        case ["paused", camera]:
            return Command(paused={clean_name(unquote(camera)): _meaning(word, _POSITIONS)})
    raise StreamrecError("the commands are home/NAME, armed and paused/CAMERA")


def _meaning(word: bytes, words: dict[bytes, bool]) -> bool:
    if word not in words:
        raise StreamrecError(f"its payload must be one of {b', '.join(words).decode()}")
    return words[word]

"""Changes to people and their visits, which concern both the gallery and the history.

The commands, the API and `Pipeline` all come here. A change is made in the gallery, whose log the
history then follows. If it cannot do so now, the next command or daemon makes up for that.
"""

import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from streamrec import home
from streamrec.adapters.database import exists
from streamrec.adapters.terminal import Progress, counted, unreported
from streamrec.config import Config
from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery, transfer
from streamrec.gallery.store import Who
from streamrec.gallery.transfer import Transfer
from streamrec.history import Filter, History, Stranger, ask, people
from streamrec.history.access import every_history
from streamrec.protocol.home import Command, Correction

if TYPE_CHECKING:
    from streamrec.gallery.fit import Fitter
    from streamrec.people.faces import FaceSearch
    from streamrec.stages.decision import Match

MAX_SUGGESTED = 100  # of the latest strangers, who are compared with the gallery


@dataclass(slots=True)
class Erasure:
    visits: int = 0
    notes: list[str] = field(default_factory=list)  # on what could not be done
    look_alike_of: tuple[str, ...] = ()  # the people who had the face as a negative example
    was_enrolled: bool = True  # if not, only the history had them


@contextmanager
def changing(config: Config) -> Iterator[Gallery]:
    """The gallery. Afterwards the history follows it, and both are cleared of what was removed."""
    with Gallery(config.gallery) as gallery:
        follow(config)  # so that a history of format 1 knows the gallery before it changes
        yield gallery
        gallery.file.try_scrub()
    follow(config)


def follow(config: Config) -> None:
    """A running daemon does this too, a moment later. If it fails, the next change tries again."""
    home.follow(config)
    with suppress(StreamrecError), Gallery(config.gallery) as gallery:
        roster = gallery.roster()
        for each in _own_histories(config, gallery):
            if ask(each, History.state, "followed") != roster.mark:
                ask(each, people.follow, roster)


def rename(config: Config, who: Who, new: str) -> None:
    with changing(config) as gallery:
        gallery.rename(who, new)


def remove_view(config: Config, who: Who, view: int) -> Clip:
    with changing(config) as gallery:
        return gallery.remove_view(who, view)


def unlearn(config: Config, who: Who | None = None) -> tuple[int, list[str]]:
    """Erase someone's learnt views, or everyone's. Returns their number, and any notes."""
    with Gallery(config.gallery) as gallery:
        count = gallery.unlearn(None if who is None else gallery.person(who))
        return count, gallery.file.try_scrub()


def name_visits(config: Config, visits: Collection[int], name: str | None) -> None:
    """They are this person's, or with no name, nobody's who is enrolled."""
    with changing(config) as gallery:
        keys, person = ask(config, History.keys, visits), gallery.person(name) if name else None
        gallery.disown(keys)
        ask(config, people.name_visits, visits, person, name or "")
    with suppress(StreamrecError, OSError):  # the visits are corrected, whatever becomes of this
        home.ask(config, Command(correction=Correction(tuple(keys), person)))


def correct_visits(
    fitter: "Fitter", wrong: str, name: str | None, face: Sequence[Clip], moved: Sequence[Clip] = ()
) -> str:
    """The visits of `wrong` that show this face go to `name`. Returns what to tell the user.

    Clips that were `moved` from them gave such visits the wrong name, so a looser match will do.
    """
    limit = fitter.method.threshold if moved else fitter.method.same_stranger
    config, faces, count = fitter.recogniser.config, fitter.fit([*moved, *face]).models, 0
    try:
        with Gallery(config.gallery) as gallery:
            person, histories = gallery.person(wrong), _own_histories(config, gallery)
        for each in histories:
            search = _search(each, fitter)
            found = search.showing(
                faces, Filter(person=(person,)), limit, search.models(person)[:1]
            )
            name_visits(each, visits := [visit.id for visit in found if not visit.corrected], name)
            count += len(visits)
    except StreamrecError as error:
        return f" Past visits are not corrected: {error}"
    return f" Corrected {counted(count, 'past visit')} of this face." if count else ""


def restore(config: Config, file: Path, force: bool, progress: Progress = unreported) -> Transfer:
    follow(config)
    done = transfer.restore(config.gallery, file, force, progress)
    follow(config)
    return done


def forget(config: Config, who: Who, keep_look_alikes: bool = False) -> Erasure:
    """If this returns, the person is gone from the gallery. If it raises, they are still there.

    A name that is not enrolled stands for whoever has left the gallery, but is in the history.
    """
    done, histories = Erasure(), []
    follow(config)
    with Gallery(config.gallery) as gallery:
        name = clean_name(who) if isinstance(who, str) else gallery.name(who)
        with _noting(done, "their visits are not erased"):
            if (histories := _own_histories(config, gallery)) != every_history(config):
                done.notes.append(f"{config.history_path} is another gallery's, and is left alone.")
        is_unfinished = gallery.find(who) is None and _is_unfinished(histories, gallery, name)
        person = None if is_unfinished else gallery.person(who)
        # Once they are forgotten nothing knows their face, so if this fails, all of it does.
        for each, visits in _nameless_visits(histories, person, name, done):
            done.visits += ask(each, people.erase_visits, visits)
        if person:
            _forget_enrolled(config, gallery, person, keep_look_alikes, done)
        done.was_enrolled = bool(person)
        done.notes += gallery.file.try_scrub()
    with _noting(done, "their visits are not erased yet. A running daemon or `forget` finishes it"):
        for each in histories:
            done.visits += ask(each, people.erase_person, person, None if person else name)
            done.notes += ask(each, people.scrub)
            if name in ask(each, History.names):
                done.notes.append(f"the history has an earlier {name} too. Repeat this for them.")
        follow(config)
    return done


def erase_visit(config: Config, visit: int) -> Erasure:
    done, key = Erasure(), ask(config, History.visit, visit).visit_key
    if exists(config.gallery):
        with (
            _noting(done, "views that were learnt from it may remain"),
            Gallery(config.gallery) as gallery,
        ):
            gallery.disown([key])
            done.notes += gallery.file.try_scrub()
    done.visits = ask(config, people.erase_visits, [visit])
    done.notes += ask(config, people.scrub)
    return done


def erase_stranger(config: Config, stranger: int) -> Erasure:
    """With the visits on which they were seen too badly for a verdict."""
    theirs, done = Filter(stranger=(ask(config, History.stranger, stranger),)), Erasure()
    visits = [visit.id for visit in ask(config, History.listed, theirs)]
    with _noting(done, "this face may remain in visits that are unsure"):
        search = _search(config)
        visits += search.unsure(search.of_visits(theirs), search.everyone())
    done.visits = ask(config, people.erase_visits, visits)
    done.notes += ask(config, people.scrub)
    return done


def _forget_enrolled(
    config: Config, gallery: Gallery, person: int, keep_look_alikes: bool, done: Erasure
) -> None:
    examples = {} if keep_look_alikes else _look_alikes(config, gallery, person, done)
    done.look_alike_of = tuple(examples)
    done.notes += _exports(gallery, person)
    with gallery.transaction():
        for holder, clips in examples.items():
            gallery.remove_clips(gallery.person(holder), clips)
        gallery.forget(person)


def _look_alikes(
    config: Config, gallery: Gallery, person: int, done: Erasure
) -> dict[str, list[Clip]]:
    """Other people's negative examples that show the person, by their holder."""
    found: dict[str, list[Clip]] = {}
    holders = {gallery.person(p.name): p.name for p in gallery.people() if p.negatives}
    holders.pop(person, None)
    if not holders:
        return found
    search = _search(config)
    for holder, name in holders.items():
        doubt = (
            f'a look-alike of "{name}" resembles this face, but too little to be erased. '
            "The web page shows it, and can remove it."
        )
        with _noting(done, f'this face may remain as a look-alike of "{name}"'):
            for clip, is_theirs in search.look_alikes(person, holder):
                if is_theirs:
                    found.setdefault(name, []).append(clip)
                elif doubt not in done.notes:
                    done.notes.append(doubt)
    return found


def _own_histories(config: Config, gallery: Gallery) -> list[Config]:
    """One that lies beside the gallery is its own. With one elsewhere, this may be a backup."""
    if config.history and config.history.path:
        mark = ask(config, History.state, "followed")
        if mark and gallery.roster().since(mark) is None:
            return []
    return every_history(config)


def _nameless_visits(
    histories: list[Config], person: int | None, name: str, done: Erasure
) -> list[tuple[Config, list[int]]]:
    """Those that show the person, in each history that has any."""
    found, nameless = [], Filter(verdict=("unknown", "unsure", "spoof"), limit=1)
    with _noting(done, "this face may remain in visits that have no name"):
        for each in (each for each in histories if ask(each, History.listed, nameless)):
            if visits := _search(each).nameless_visits_of(person, name):
                found.append((each, visits))
    return found


def _is_unfinished(histories: list[Config], gallery: Gallery, name: str) -> bool:
    """Whether something is left to erase of someone who is no longer enrolled."""
    with suppress(StreamrecError):
        for each in histories:
            is_unscrubbed = each.history and ask(each, History.state, "scrub")
            if is_unscrubbed or name in ask(each, History.names):
                return True
    return bool(gallery.file.state("scrub"))


def _exports(gallery: Gallery, person: int) -> Iterator[str]:
    for file in gallery.exports(person):
        with suppress(StreamrecError, OSError), Gallery(file, borrowed=True) as export:
            if not (name := export.names().get(person)):
                continue
            how = shlex.join(["streamrec", "forget", "--gallery", str(file), name])
            yield f"the export {file} still holds them. To erase them there too, run: {how}"
            continue
        yield f"they were exported to {file}, which cannot be read now. A copy may still hold them."


def suggestions(config: Config, latest: Sequence[Stranger]) -> dict[int, "Match"]:
    """Whom some of these strangers may be, by their numbers."""
    numbers = [each.stranger for each in latest[:MAX_SUGGESTED]]
    with suppress(StreamrecError):  # their list is of use without the models or the gallery
        return _search(config).resembled(numbers) if numbers else {}
    return {}


def _search(config: Config, fitter: "Fitter | None" = None) -> "FaceSearch":
    from streamrec.people.faces import FaceSearch  # slow to import, and seldom needed

    return FaceSearch(config, fitter)


@contextmanager
def _noting(done: Erasure, consequence: str) -> Iterator[None]:
    """An erasure must go on without the models, or with a damaged file."""
    try:
        yield
    except StreamrecError as error:
        done.notes.append(f"{consequence}: {error}")

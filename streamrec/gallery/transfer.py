"""Copies people out of a gallery, and into one: export, import and restore."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from streamrec.adapters.database import Damaged, exists
from streamrec.adapters.terminal import Progress, counted, unreported
from streamrec.config import Config
from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery, positives
from streamrec.gallery.database import RESTORE, replacing
from streamrec.gallery.names import new_name
from streamrec.protocol.history import RANDOM_IDS

MAX_NAMES_SHOWN = 10

# Raises if these clips should not get this name. The number is that of a namesake to compare with.
FaceCheck = Callable[[Gallery, str, list[Clip], int | None], None]


@dataclass(frozen=True, slots=True)
class Copied:
    """What was done for one person."""

    name: str
    known: bool  # the name was enrolled before
    views: int  # that are new


@dataclass(frozen=True, slots=True)
class Transfer:
    people: list[Copied] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what was left out, or is left to do


def export(
    gallery: Path, file: Path, names: Sequence[str] = (), progress: Progress = unreported
) -> Transfer:
    """Write the people, or everyone, as a gallery in place of `file`."""
    if not file.parent.is_dir():
        raise StreamrecError(f"{file.parent}: there is no such folder")
    with Gallery(gallery) as source:
        _require_another_file(file, gallery)
        chosen = _chosen(source, names)
        with replacing(file) as draft:
            done = _write_verified(source, chosen, draft, progress)
            damage = done.notes or ([] if source.is_sound() else ["the file is damaged"])
            if damage and exists(file):
                raise StreamrecError(
                    f"{gallery}: {damage[0]}, so {file} was kept. "
                    "`streamrec check` says how to repair it. Or export to a new file."
                )
            earlier = _enrolments_in(file)
            if not done.people and earlier != set():
                raise StreamrecError(
                    f"nobody is enrolled in {gallery}, so {file} was kept. "
                    "Restore from it, or delete it if you no longer want it."
                )
            if not names and earlier and earlier.isdisjoint(source.enrolment_times()):
                raise StreamrecError(
                    f"{file}: holds none of the enrolments of {gallery}, which may have been lost "
                    "and begun anew, so it was kept. Import it, or else delete it."
                )
        with suppress(StreamrecError):  # a gallery that cannot be written can still be exported
            if not damage:
                source.note_export(file, chosen)
    return Transfer(done.people, damage)


def import_(
    config: Config,
    file: Path,
    names: Sequence[str],
    rename: str | None,
    check: FaceCheck | None,
    progress: Progress = unreported,
) -> Transfer:
    """Merge the people, or everyone, into the config's gallery: all of them, or none."""
    with _open_backup(file) as source:
        chosen = _chosen(source, names)
        if rename is not None:
            if len(chosen) != 1:
                raise StreamrecError("--as takes one person. Name the one to import.")
            chosen = dict.fromkeys(chosen, new_name(rename))
        # The slow part comes first, before the gallery is locked or made.
        with Gallery(config.gallery, missing_ok=True) as target:
            checked = target.revisions()
            # A name that an old gallery holds is not refused, however odd.
            chosen = {person: target.spelling(name) or name for person, name in chosen.items()}
            plan = _plan_import(source, chosen, target, check, progress)
        if not any(person.views for person in plan.people):
            return plan
        with Gallery(config.gallery, create=True) as target, target.transaction():
            if target.revisions() != checked:  # an enrolment came in between
                plan = _plan_import(source, chosen, target, check, progress)
            new = {person.name for person in plan.people if person.views}
            chosen = {person: name for person, name in chosen.items() if name in new}
            _copy(source, chosen, target, progress)
    return plan


def restore(
    gallery: Path, file: Path, force: bool = False, progress: Progress = unreported
) -> Transfer:
    """Make the gallery hold what `file` does. Without `force`, it loses nobody by that."""
    with _open_backup(file) as source:
        _require_another_file(file, gallery)
        chosen = source.names()
        if not force and (damage := _first_damage(source)):
            raise StreamrecError(f"{file}: {damage}. To restore what is left of it, add --force.")
        if _enrolments_in(gallery) is None:
            if not force:
                raise StreamrecError(
                    f"{gallery}: is damaged, or is no gallery. To replace it, add --force."
                )
            with replacing(gallery) as draft:
                return _write_verified(source, chosen, draft, progress)
        # One transaction in the same file is safe beside any reader or writer, and any journal.
        with Gallery(gallery, create=True) as target:
            with target.transaction():
                done = _mirror(source, chosen, target, force, progress)
            return Transfer(done.people, [*done.notes, *target.file.try_scrub()])


def _open_backup(file: Path) -> Gallery:
    if not file.exists():
        raise StreamrecError(f"{file}: there is no such file")
    if file.is_dir():
        raise StreamrecError(
            f"{file}: is a folder, not a gallery. If it has a sub-folder of pictures for each "
            "person, use `streamrec enroll --people FOLDER`."
        )
    try:
        return Gallery(file, borrowed=True)
    except Damaged as error:
        raise StreamrecError(str(error).replace(RESTORE, "Try an older backup.")) from None


def _first_damage(gallery: Gallery) -> str | None:
    return next(damaged_views(gallery), None) if gallery.is_sound() else "is damaged"


def damaged_views(gallery: Gallery) -> Iterator[str]:
    """A note on each person who has any."""
    for person, name in gallery.names().items():
        yield from _read(gallery, person, name)[1]


def _require_another_file(file: Path, gallery: Path) -> None:
    if file.exists() and (not file.is_file() or (gallery.exists() and file.samefile(gallery))):
        raise StreamrecError(f"{file}: is the gallery itself, or no plain file. Name another.")


def _enrolments_in(path: Path) -> set[float] | None:
    """None if the file is too damaged to tell."""
    try:
        with Gallery(path, missing_ok=True, borrowed=True) as gallery:
            return gallery.enrolment_times() if gallery.is_sound() else None
    except Damaged:
        return None


def _chosen(gallery: Gallery, names: Sequence[str]) -> dict[int, str]:
    return {gallery.person(name): clean_name(name) for name in names} or gallery.names()


def _read(source: Gallery, person: int, name: str) -> tuple[list[Clip], list[str]]:
    """The clips, or none if no view of the person's own is left; and a note on any damage."""
    clips, damaged = source.read(person)
    if not positives(clips):
        return [], [f'every view of "{name}" is damaged'] if damaged else []
    note = f'{counted(len(damaged), "view")} of "{name}" {"are" if damaged[1:] else "is"} damaged'
    return clips, [note] if damaged else []


def _arrivals(
    source: Gallery, people: dict[int, str], target: Gallery, done: Transfer, progress: Progress
) -> Iterator[tuple[int, str, list[Clip]]]:
    """Each person who can be copied, with their clips. `done` gets what that comes to.

    The source is read a person at a time, so that it holds up no enrolment.
    """
    for count, (person, name) in enumerate(people.items()):
        progress(count, len(people))
        clips, damage = _read(source, person, name)
        done.notes.extend(damage)
        if clips:
            views = _count_views(target.unseen(name, clips))
            done.people.append(Copied(name, target.find(name) is not None, views))
            yield person, name, clips


def _copy(
    source: Gallery,
    people: dict[int, str],
    target: Gallery,
    progress: Progress,
    restores: bool = False,
) -> Transfer:
    """Subscribers and the history know people by id, so each keeps theirs if nobody has had it.

    Unless it `restores`, a known person gets no learnt view, since they may have lost it for a
    reason that the source knows nothing of, such as a look-alike.
    """
    done, is_new = Transfer(), not target.roster().log
    for person, name, clips in _arrivals(source, people, target, done, progress):
        takes_learnt = restores or target.find(name) is None
        own = target.add(name, clips, person if is_new or target.is_free(person) else None)
        if takes_learnt:
            target.set_learnt(own, source.learnt(person))
    return done


def _write_verified(
    source: Gallery, people: dict[int, str], draft: Path, progress: Progress
) -> Transfer:
    with Gallery(draft, create=True) as target, target.transaction():
        done = _copy(source, people, target, progress)
    with Gallery(draft) as target:
        found = [_count_views(target.clips(target.person(p.name))) for p in done.people]
        if found != [person.views for person in done.people] or not target.is_sound():
            raise StreamrecError(f"{draft}: the copy did not read back whole. Check the disk.")
    return done


def _mirror(
    source: Gallery, people: dict[int, str], target: Gallery, force: bool, progress: Progress
) -> Transfer:
    """A person who is in both keeps their id and, if nothing changes, their cached models."""
    numbers, lost = {name: person for person, name in people.items()}, []
    for person, name in target.names().items():
        has_own_id = person in people and person in RANDOM_IDS
        clips = target.clips(person)
        wanted = _read(source, numbers[name], name)[0] if name in numbers else []
        # A name proves nothing. Ids of format 1 do not either, but a common enrolment does.
        is_related = {clip.added for clip in clips} & {clip.added for clip in wanted}
        if not (wanted and (numbers[name] == person if has_own_id else is_related)):
            target.forget(person, "removed")  # if only renamed since, they come back under their id
            if not (has_own_id and positives(source.clips(person))):
                lost.append(name)
            continue
        keep = {(clip.negative, view.png) for clip in wanted for view in clip.views}
        if extra := [v.id for c in clips for v in c.views if (c.negative, v.png) not in keep]:
            target.remove_views(person, extra)
        backed_up = {clip.origin for clip in source.learnt(numbers[name])}
        if any(clip.origin not in backed_up for clip in target.learnt(person)):
            target.unlearn(person)
    shown = ", ".join(lost[:MAX_NAMES_SHOWN]) + (", …" if lost[MAX_NAMES_SHOWN:] else "")
    if lost and not force:
        raise StreamrecError(
            f"restoring would remove {shown}, whom the backup lacks. To do so, add --force. "
            "To keep them, use `streamrec import`."
        )
    done = _copy(source, people, target, progress, restores=True)
    if lost:
        then = "A history keeps their visits until those expire, or until you `forget` them."
        done.notes.append(f"removed {shown}, whom the backup lacks. {then}")
    return done


def _plan_import(
    source: Gallery,
    people: dict[int, str],
    target: Gallery,
    check: FaceCheck | None,
    progress: Progress,
) -> Transfer:
    """What copying would do. The check may refuse it."""
    plan = Transfer()
    check = check if target.revisions() else None
    for _, name, clips in _arrivals(source, people, target, plan, progress):
        if check and (faces := positives(target.unseen(name, clips))):
            # With a view in common, the two are one enrolment at different times.
            related = _count_views(faces) < _count_views(positives(clips))
            check(target, name, faces, None if related else target.find(name))
    return plan


def _count_views(clips: list[Clip]) -> int:
    return sum(len(clip.views) for clip in clips)

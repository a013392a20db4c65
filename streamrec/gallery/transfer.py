"""Copies people out of a gallery, and into one: export, import and restore."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from streamrec.adapters.database import Damaged, exists
from streamrec.adapters.terminal import Progress, unreported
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
            if not done.people and _names_in(file) != set():
                raise StreamrecError(
                    f"nobody is enrolled in {gallery}, so {file} was kept. "
                    "Restore from it, or delete it if you no longer want it."
                )
            if not names and _is_of_another_gallery(file, source):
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
            chosen = {person: _spelled(target, name) for person, name in chosen.items()}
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
        if not force and (damage := _first_damage(source, chosen)):
            raise StreamrecError(f"{file}: {damage}. To restore what is left of it, add --force.")
        if _names_in(gallery) is None:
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


def _first_damage(gallery: Gallery, people: dict[int, str]) -> str | None:
    if not gallery.is_sound():
        return "is damaged"
    for person, name in people.items():
        clips, damaged = gallery.read(person)
        if damaged:
            return describe_damage(name, clips, damaged)
    return None


def _is_of_another_gallery(file: Path, gallery: Gallery) -> bool:
    if not _names_in(file):
        return False
    with Gallery(file, borrowed=True) as backup:
        return backup.enrolment_times().isdisjoint(gallery.enrolment_times())


def _spelled(gallery: Gallery, name: str) -> str:
    """As the gallery has the name. One that an old gallery holds is not refused, however odd."""
    return name if gallery.find(name) else min(gallery.namesakes(name), default=name)


def _require_another_file(file: Path, gallery: Path) -> None:
    if file.exists() and (not file.is_file() or (gallery.exists() and file.samefile(gallery))):
        raise StreamrecError(f"{file}: is the gallery itself, or no plain file. Name another.")


def _names_in(path: Path) -> set[str] | None:
    """None if the file is too damaged to tell."""
    try:
        with Gallery(path, missing_ok=True, borrowed=True) as gallery:
            return set(gallery.names().values()) if gallery.is_sound() else None
    except Damaged:
        return None


def _chosen(gallery: Gallery, names: Sequence[str]) -> dict[int, str]:
    return {gallery.person(name): clean_name(name) for name in names} or gallery.names()


def _usable_clips(source: Gallery, person: int, name: str, notes: list[str]) -> list[Clip]:
    """None if the person has no intact view of their own, or has just been forgotten."""
    clips, damaged = source.read(person)
    usable = not all(clip.negative for clip in clips)
    if damaged:
        notes.append(describe_damage(name, clips, damaged))
    return clips if usable else []


def describe_damage(name: str, clips: list[Clip], damaged: list[int]) -> str:
    if all(clip.negative for clip in clips):
        return f'every view of "{name}" is damaged'
    count = f"{len(damaged)} views" if damaged[1:] else "1 view"
    return f'{count} of "{name}" {"are" if damaged[1:] else "is"} damaged'


def _copy(source: Gallery, people: dict[int, str], target: Gallery, progress: Progress) -> Transfer:
    """The source is read a person at a time, so that it holds up no enrolment.

    Subscribers and the history know people by their ids, so each keeps theirs if nobody has had it.
    """
    done, is_new = Transfer(), not target.roster().log
    for count, (person, name) in enumerate(people.items()):
        progress(count, len(people))
        if clips := _usable_clips(source, person, name, done.notes):
            done.people.append(_additions(target, name, clips)[0])
            target.add(name, clips, person if is_new or target.is_free(person) else None)
    return done


def _additions(target: Gallery, name: str, clips: list[Clip]) -> tuple[Copied, list[Clip]]:
    fresh = target.unseen(name, clips)
    return Copied(name, target.find(name) is not None, _count_views(fresh)), fresh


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
        wanted = _usable_clips(source, numbers[name], name, []) if name in numbers else []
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
    shown = ", ".join(lost[:MAX_NAMES_SHOWN]) + (", …" if lost[MAX_NAMES_SHOWN:] else "")
    if lost and not force:
        raise StreamrecError(
            f"restoring would remove {shown}, whom the backup lacks. To do so, add --force. "
            "To keep them, use `streamrec import`."
        )
    done = _copy(source, people, target, progress)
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
    for count, (person, name) in enumerate(people.items()):
        progress(count, len(people))
        if clips := _usable_clips(source, person, name, plan.notes):
            copied, fresh = _additions(target, name, clips)
            plan.people.append(copied)
            if check and (faces := positives(fresh)):
                # With a view in common, the two are one enrolment at different times.
                related = _count_views(faces) < _count_views(positives(clips))
                check(target, name, faces, None if related else target.find(name))
    return plan


def _count_views(clips: list[Clip]) -> int:
    return sum(len(clip.views) for clip in clips)

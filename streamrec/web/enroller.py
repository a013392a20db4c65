"""The process of one enrolment: a job on standard input, and its answer on standard output."""

import json
import os
import pickle
import sys
import threading
from dataclasses import asdict
from itertools import compress, zip_longest
from pathlib import Path
from typing import Any

from streamrec.config import Camera
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery, positives
from streamrec.gallery.correcting import clips_of_face, describe_look_alike, key_of, two_names
from streamrec.gallery.enrol import (
    EnrolPlan,
    KnownFace,
    NeedsForce,
    SourceClip,
    resolve_name,
)
from streamrec.gallery.fit import best_view, load_view
from streamrec.history import Filter, History, NotRemembered
from streamrec.pipeline import Pipeline, bulk, past
from streamrec.pipeline.choosing import SourceFaces, UnclearFace
from streamrec.pipeline.enrolment import Enrolment
from streamrec.video.files import is_person_name, is_system_name, is_video
from streamrec.video.photos import holds_photo
from streamrec.web.faces import jpeg_text
from streamrec.web.forms import (
    NO_PICTURE,
    NOT_ENROLLED,
    EnrolJob,
    EnrolRequest,
    ManyRequest,
    MergeRequest,
    Upload,
)

Answer = dict[str, Any]

_CODES = {NeedsForce: "needs_force", UnclearFace: "unclear_face", NotRemembered: "not_found"}


def main() -> None:
    job: EnrolJob = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.nice(10)  # the cameras come first
    try:
        match job.form:
            case EnrolRequest():
                answer = _enrol(job, job.form)
            case ManyRequest():
                answer = _enrol_many(job, job.form)
            case MergeRequest():
                answer = _merge(job, job.form)
    except StreamrecError as error:
        answer = _failure(error)
    print(json.dumps(answer))


def _end_with_parent() -> None:
    """It closes our input by dying, or when the request is given up."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _enrol(job: EnrolJob, form: EnrolRequest) -> Answer:
    enrolment = Enrolment(Pipeline(config=job.config), form.face, form.negative, form.force)
    files: dict[SourceFaces, int] = {}
    for place, (upload, face) in enumerate(zip_longest(job.uploads, form.faces)):
        if face != 0 and (source := _add_upload(enrolment, upload)):
            files[source] = place
            if face:
                source.choose(face)
    if not job.uploads:
        enrolment.add_past(_past_face(job, form))
    name = _name_of(job, form.person) if form.person else form.name
    try:
        if not form.wrong:
            done = enrolment.store(name or "")
            note = describe_look_alike(done.name, done.alike) if form.negative else ""
            return _report(job, enrolment, done, note)
        if form.move is None:
            return _whose_views(job, enrolment, form.wrong, name)
        correction = enrolment.correct(form.wrong, name, form.move)
    except UnclearFace as error:
        unclear = [_faces_to_choose(source, files.get(source)) for source in error.sources]
        return _failure(error) | {"files": unclear}
    answer = _report(job, enrolment, correction.enrolled, str(correction))
    if correction.remains and not name:
        answer["stored"] = [*map(_picture, enrolment.clips())]
    return answer


def _enrol_many(job: EnrolJob, form: ManyRequest) -> Answer:
    pipeline = Pipeline(config=job.config)

    def read(name: str) -> bulk.Attempt:
        if not is_person_name(name):
            return bulk.Attempt(name, None, "this folder is no person's", ())
        enrolment = Enrolment(pipeline, force=form.force)
        for upload in compress(job.uploads, (each == name for each in form.names)):
            if any(map(is_system_name, Path(upload.name).parts)):
                continue
            if source := _add_upload(enrolment, upload):
                source.folder = name
        return bulk.attempt(enrolment, name)

    outcomes = bulk.store_each(pipeline, map(read, dict.fromkeys(form.names)), form.force)
    people = [
        {key: getattr(outcome, key) for key in ("name", "added", "problem", "skipped")}
        | (asdict(outcome.appraisal) if outcome.appraisal else {})
        | ({"jpeg": jpeg_text(load_view(outcome.face))} if outcome.face else {})
        for outcome in outcomes
    ]
    return {"people": people}


def _merge(job: EnrolJob, form: MergeRequest) -> Answer:
    with Gallery(job.config.gallery) as gallery:
        heir = gallery.person(into := resolve_name(gallery, form.into))
    Pipeline(config=job.config).merge(_name_of(job, job.person), into, force=form.force)
    return {"id": heir, "name": into}


def _name_of(job: EnrolJob, person: int) -> str:
    with Gallery(job.config.gallery, missing_ok=True) as gallery:
        if not (found := gallery.revisions().get(person)):
            raise NotRemembered(NOT_ENROLLED)
    return found[0]


def _past_face(job: EnrolJob, form: EnrolRequest) -> past.PastFace:
    """Memory has more and better views of a track than the history, if it has any."""
    if not form.track:
        return past.look_up(job.config, form.visit, form.stranger)
    face = past.PastFace({}, [])
    if job.config.history:
        with History.of(job.config) as history:
            if visit := next(history.visits(Filter(track=(form.track,))), None):
                face = past.of_visit(history, visit.id)
    if not (views := {"this visit": [*job.sightings]} if job.sightings else face.views):
        raise NotRemembered(NO_PICTURE)
    return past.PastFace(views, face.visits)


def _report(job: EnrolJob, enrolment: Enrolment, done: EnrolPlan | None, note: str) -> Answer:
    answer: Answer = {
        "id": None,
        "name": None,
        "note": note,
        "skipped": [*map(str, enrolment.skipped)],
        "tracks": [visit.track for visit in enrolment.past],
        "visits": len(enrolment.past),
    }
    if not done:
        return answer | {"stored": [], "repeated": []}
    with Gallery(job.config.gallery) as gallery:
        answer |= {"id": gallery.find(done.name), "name": done.name, "also": done.also}
    stored, repeated = ([*map(_picture, found)] for found in (done.new, done.repeated))
    return answer | asdict(done.appraisal) | {"stored": stored, "repeated": repeated}


def _picture(found: SourceClip) -> Answer:
    return {"source": found.label, "jpeg": jpeg_text(load_view(best_view([found.clip])))}


def _faces_to_choose(source: SourceFaces, place: int | None) -> Answer:
    best = (max((s.view for s in face.sightings), key=lambda v: v.quality) for face in source.faces)
    return {"file": place, "source": source.label, "faces": [*map(jpeg_text, best)]}


def _whose_views(job: EnrolJob, enrolment: Enrolment, wrong: str, name: str | None) -> Answer:
    """A correction may take views from someone, so the user is shown them first."""
    with Gallery(job.config.gallery) as gallery:
        wrong, name = two_names(gallery, wrong, name)
        stored = positives(gallery.clips(gallery.person(wrong)))
    enrolment.choose_faces(name)
    same = clips_of_face(enrolment.fitter, stored, [each.clip for each in enrolment.clips()])
    clips = [
        {"key": key_of(clip), "added": clip.added, "views": len(clip.views), "same": clip in same}
        | {"jpeg": jpeg_text(load_view(best_view([clip])))}
        for clip in stored
    ]
    question = f'which stored clips of "{wrong}" show this face? List their keys in "move".'
    return {"error": question, "code": "whose_views", "clips": clips}


def _failure(error: StreamrecError) -> Answer:
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), "refused")
    known = {"known": error.known} if isinstance(error, KnownFace) else {}
    return {"error": str(error), "code": code, **known}


def _add_upload(enrolment: Enrolment, upload: Upload) -> SourceFaces | None:
    file = Path(f"/proc/self/fd/{upload.descriptor}")
    try:
        if not (holds_photo(file) or is_video(file)):
            raise StreamrecError(f"{upload.name}: not a photo or a video file, or a damaged one")
        return enrolment.add_camera(Camera(source=str(file)), upload.name)
    except StreamrecError as error:
        enrolment.skipped.append(error)
        return None


if __name__ == "__main__":
    main()

"""The process of one enrolment: a job on standard input, and its answer on standard output."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict
from itertools import compress, zip_longest
from pathlib import Path
from typing import Any

from streamrec.enrolment import bulk, likeness
from streamrec.enrolment.choosing import Source, UnclearFace
from streamrec.enrolment.correcting import key_of, merge, two_names
from streamrec.enrolment.enrol import enrol
from streamrec.enrolment.plan import own_clips, resolve_name
from streamrec.enrolment.request import EnrolRequest, KnownFace, NeedsForce
from streamrec.enrolment.sources import Sources
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery
from streamrec.gallery.fit import Fitter, best_view
from streamrec.history import NotRemembered
from streamrec.pipeline import StageFactory
from streamrec.recognisers import Recogniser
from streamrec.video.files import is_person_name, is_system_name, is_video
from streamrec.video.photos import holds_photo
from streamrec.web.forms import EnrolJob, ManyRequest, MergeRequest, Upload
from streamrec.web.people import jpeg_text, name_of
from streamrec.web.subprocesses import received_jobs

Answer = dict[str, Any]

_CODES = {NeedsForce: "needs_force", UnclearFace: "unclear_face", NotRemembered: "not_found"}


def main() -> None:
    job: EnrolJob = next(received_jobs())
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
    print(json.dumps(answer), flush=True)


def _enrol(job: EnrolJob, request: EnrolRequest) -> Answer:
    if request.person:
        with Gallery(job.config.gallery, missing_ok=True) as gallery:
            request = request.model_copy(update={"name": name_of(gallery, request.person)})
    sources, places = Sources(StageFactory(job.config), request), {}
    try:
        for place, (upload, face) in enumerate(zip_longest(job.uploads, request.faces)):
            if face != 0 and (source := _add_upload(sources, upload)):
                places[source] = place
                if face:
                    source.choose(face)
        if not job.uploads:
            sources.add_visits()
        if request.wrong and request.move is None:
            return _whose_views(job, sources)
        plan, note = enrol(sources)
    except UnclearFace as error:
        unclear = [
            {"file": places.get(s), "source": s.label, "faces": [_jpeg(f.clip) for f in s.faces]}
            for s in error.sources
        ]
        return _failure(error) | {"files": unclear}
    answer: Answer = {
        "note": note,
        "skipped": [*map(str, sources.skipped)],
        "visits": len(sources.visits),
    }
    with Gallery(job.config.gallery) as gallery:
        if not plan:  # the face is stored as a look-alike, unless nobody is left to have one
            stored = _pictures(sources.found if own_clips(gallery, request.wrong) else [])
            return answer | {"id": None, "name": None, "stored": stored, "repeated": []}
        answer |= {"id": gallery.find(plan.name), "name": plan.name, "also": plan.also}
        own = own_clips(gallery, plan.name)
    answer |= {"stored": _pictures(plan.new, own), "repeated": _pictures(plan.repeated, own)}
    return answer | asdict(plan.appraisal)


def _enrol_many(job: EnrolJob, form: ManyRequest) -> Answer:
    factory, people = StageFactory(job.config), []

    def planned(name: str) -> bulk.Outcome:
        if not is_person_name(name):
            return bulk.Outcome(name, problem="this folder is no person's")
        sources = Sources(factory, EnrolRequest(force=form.force))
        for upload in compress(job.uploads, (each == name for each in form.names)):
            if not any(map(is_system_name, Path(upload.name).parts)):
                _add_upload(sources, upload, folder=name)
        return bulk.plan_person(sources, name)

    for outcome in bulk.apply_each(factory, map(planned, dict.fromkeys(form.names)), form.force):
        person = {key: getattr(outcome, key) for key in ("name", "added", "problem", "skipped")}
        if plan := outcome.plan:
            clips = (source.clip for source in plan.new + plan.repeated)
            person |= asdict(plan.appraisal) | {"jpeg": _jpeg(*clips)}
        people.append(person)
    return {"people": people}


def _merge(job: EnrolJob, form: MergeRequest) -> Answer:
    with Gallery(job.config.gallery) as gallery:
        heir = gallery.person(into := resolve_name(gallery, form.into))
        name_of(gallery, job.person)  # an unknown id is "not found"
    merge(Fitter(Recogniser(job.config)), job.person, heir, form.force)
    return {"id": heir, "name": into}


def _pictures(sources: list[Source], own: Sequence[Clip] = ()) -> list[Answer]:
    """Each has the key of the clip that holds it, if that is one of the person's `own`."""
    keys = {view.png: key_of(clip) for clip in own for view in clip.views}
    return [
        {"source": s.label, "jpeg": _jpeg(s.clip), "key": keys.get(s.clip.views[0].png)}
        for s in sources
    ]


def _jpeg(*clips: Clip) -> str:
    return jpeg_text(best_view(clips))


def _whose_views(job: EnrolJob, sources: Sources) -> Answer:
    """A correction may take views from someone, so the user is shown them first."""
    with Gallery(job.config.gallery) as gallery:
        wrong, name = two_names(gallery, sources.request)
        stored, face = own_clips(gallery, wrong), sources.choose(own_clips(gallery, name))
    same = likeness.plainly_of(sources.fitter, stored, face)
    clips = [
        {"key": key_of(clip), "added": clip.added, "views": len(clip.views), "same": clip in same}
        | {"jpeg": _jpeg(clip)}
        for clip in stored
    ]
    question = f'which stored clips of "{wrong}" show this face? List their keys in "move".'
    return {"error": question, "code": "whose_views", "clips": clips}


def _failure(error: StreamrecError) -> Answer:
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), "refused")
    known = {"known": error.known} if isinstance(error, KnownFace) else {}
    return {"error": str(error), "code": code, **known}


def _add_upload(sources: Sources, upload: Upload, folder: str = "") -> Source | None:
    if holds_photo(upload.path) or is_video(upload.path):
        return sources.try_file(upload.path, folder, upload.name)
    problem = f"{upload.name}: not a photo or a video file, or a damaged one"
    sources.skipped.append(StreamrecError(problem))
    return None


if __name__ == "__main__":
    main()

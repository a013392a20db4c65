"""What the commands read of a folder from a recorder or a NAS."""

import json
import os
import pickle
import re
import shutil
import socket
import subprocess
import sys
from importlib.resources import files as package_files

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from harness.commands import in_process, names, replay
from harness.studio import man, woman
from harness.video import film
from streamrec.config import Config
from streamrec.evaluation.plan import first_clips
from streamrec.video.files import (
    LIKELY_SYSTEM_FOLDER,
    SYSTEM_NAME,
    footage_in,
    is_photo,
    people_in,
    skip_notes,
)
from streamrec.web.forms import EnrolJob, ManyRequest, Upload

PICTURE = Image.new("RGB", (64, 48), "teal")
FRAMES = [np.asarray(PICTURE)] * 20
BINS = [
    *("#recycle", "#snapshot", "@eaDir", "@Recycle", "@Recently-Snapshot", ".@__thumb"),
    *("$RECYCLE.BIN", "$Recycle.Bin", "System Volume Information", "__MACOSX", ".Trashes"),
    *(".Trash-1000", "lost+found"),
]


def listed(folder):
    return [[path.name for path in paths] for paths in footage_in(folder)]


@pytest.mark.parametrize(
    ("made_as", "codec", "name"),
    [
        ("a.h264", "libx264", "a.264"),
        ("a.hevc", "libx265", "a.265"),
        ("a.asf", "libx264", "a.asf"),
        ("a.vob", "libx264", "a.ps"),
        ("a.nut", "libx264", "a.dat"),
        ("a.ts", "libx264", "no suffix"),
        ("a.mp4", "libx264", "a.jpg"),
    ],
)
def test_a_video_is_found_whatever_it_is_called(tmp_path, made_as, codec, name):
    video = film(tmp_path / made_as, FRAMES, codec).rename(tmp_path / name)
    assert listed(tmp_path) == [[name], []]
    assert not is_photo(str(video))


@pytest.mark.parametrize(
    ("kind", "name"),
    [("HEIF", "a.hif"), ("JPEG", "a.jpe"), ("JPEG", "a"), ("PNG", "a.mp4"), ("GIF", "a.gif")],
)
def test_a_photo_is_found_whatever_it_is_called(tmp_path, kind, name):
    pillow_heif.register_heif_opener()
    PICTURE.save(tmp_path / name, kind)
    assert listed(tmp_path) == [[name], []]
    assert is_photo(str(tmp_path / name))


def test_a_gif_that_moves_is_a_video(tmp_path):
    PICTURE.save(tmp_path / "a.gif", append_images=[PICTURE.point(lambda level: 255 - level)])
    assert listed(tmp_path) == [["a.gif"], []]
    assert not is_photo(str(tmp_path / "a.gif"))


def test_all_else_is_skipped_and_counted_and_no_playlist_is_followed(tmp_path):
    film(tmp_path / "a.ts", FRAMES)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
        others = {
            "concat.mp4": "ffconcat version 1.0\nfile a.ts\n",
            "far.m3u8": playlist.format(url),
            "near.m3u8": playlist.format("a.ts"),
            "notes.txt": "FFmpeg would draw these lines.\n" * 200,
            "read.nfo": "And these.\n" * 200,
        }
        for name, text in others.items():
            (tmp_path / name).write_text(text)
        PICTURE.save(tmp_path / "script.eps")
        (tmp_path / "sheet.pdf").write_text("%PDF-1.4")
        with av.open(str(tmp_path / "sound.wav"), "w") as sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), layout="mono")
            silence.rate = 8000
            sound.mux(sound.add_stream("pcm_s16le", 8000).encode(silence))
        os.mkfifo(tmp_path / "tube.mp4")
        (tmp_path / "up").symlink_to(tmp_path)
        skipped = [*others, "script.eps", "sheet.pdf", "sound.wav", "tube.mp4", "up"]
        assert listed(tmp_path) == [["a.ts"], skipped]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert skip_notes(footage_in(tmp_path)[1]) == [
        "concat.mp4, far.m3u8, notes.txt, read.nfo, script.eps and 5 more: no video or photo"
    ]


def test_find_searches_a_recorder_s_files_and_counts_the_rest(tmp_path, enrolled):
    film(tmp_path / "a.h264", man()[:30:3]).rename(tmp_path / "a.264")
    (tmp_path / "a.idx").write_bytes(bytes(range(99)))
    result = in_process("find", "-g", enrolled, "Carl", tmp_path)
    assert "a.264" in result.stdout
    assert "skipped a.idx" in result.stderr and "files searched: 1 of 2" in result.stderr


@pytest.fixture
def nas(tmp_path):
    """One photo of Carl, and the woman's in every bin and as every thumbnail."""
    strays = [f"{place}{name}/Dee/1.jpg" for name in BINS for place in ("", "Carl/")]
    for name in [*strays, "Carl/SYNOPHOTO_THUMB_M.jpg", "Carl/MVI_1.THM", "Carl/._1.jpg"]:
        (tmp_path / "nas" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(woman()[..., ::-1]).save(tmp_path / "nas" / name, "JPEG")
    cv2.imwrite(tmp_path / "nas/Carl/1.jpg", man()[0])
    return tmp_path / "nas"


def test_bins_and_thumbnails_are_nobody_s(nas, tmp_path):
    gallery, photo = tmp_path / "new.db", nas / "Carl/1.jpg"
    carl, summary = in_process("enroll", "-g", gallery, "--people", nas).stdout.splitlines()
    assert carl == "Carl: fair, with 1 view" and "Of 1 sub-folders" in summary
    assert "with 1 view." in in_process("enroll", "-g", gallery, "Carl", nas).stdout
    assert {event["file"] for event in replay(gallery, nas)} == {str(photo)}
    assert "searched: 1 of 1" in in_process("find", "-g", gallery, "Carl", nas).stderr
    plan = first_clips(nas)
    assert {clip.path for clip in (*plan.gallery, *plan.probes)} == {photo}
    assert "#recycle" in plan.skipped[0]


def test_a_bin_that_is_named_is_read(nas, enrolled):
    shutil.copy(nas / "Carl/1.jpg", nas / "#recycle")
    assert names(replay(enrolled, nas / "#recycle")) == ["Carl"]


def test_an_uploaded_bin_or_thumbnail_is_nobody_s(nas, tmp_path):
    paths = ["#recycle/Dee/1.jpg", "Carl/1.jpg", "Carl/@eaDir/Dee/1.jpg", "Carl/MVI_1.THM"]
    people, files = zip(*(path.split("/", 1) for path in paths), strict=True)
    descriptors = [os.open(nas / path, os.O_RDONLY) for path in paths]
    uploads = [*map(Upload, files, descriptors)]
    job = EnrolJob(Config(gallery=tmp_path / "new.db"), ManyRequest(names=people), uploads)
    command = sys.executable, "-m", "streamrec.web.enroller"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, bufsize=0, pass_fds=descriptors, **pipes) as enroller:
        enroller.stdin.write(pickle.dumps(job))
        recycled, carl = json.loads(enroller.stdout.read())["people"]
    for descriptor in descriptors:
        os.close(descriptor)
    assert "no person's" in recycled["problem"]
    assert (carl["name"], carl["views"], carl["skipped"]) == ("Carl", 1, [])


def test_folders_that_look_like_a_program_s_are_left_out_and_each_is_named(tmp_path):
    litter = ["@SynologyDrive", "@SynoDrive", "#SynoRecycle", "LOST.DIR", "Trash", "Recycle Bin"]
    litter += ["~snapshot", "_gsdata_", "$ada"]
    for name in [*litter, "Ada"]:
        (tmp_path / name).mkdir()
        PICTURE.save(tmp_path / name / "#1.jpg")
    for find, wanted in (people_in, "Ada"), (footage_in, "Ada/#1.jpg"):
        found, skipped = find(tmp_path)
        assert found == [tmp_path / wanted]
        (note,) = skip_notes(skipped)
        assert note.split(": ")[0].split(", ") == sorted(litter)


def test_the_page_leaves_out_the_same_names():
    script = (package_files("streamrec") / "web/static/folder.js").read_text()
    assert tuple(re.findall(r"String\.raw`(.*)`", script)) == SYSTEM_NAME
    assert f"/^({LIKELY_SYSTEM_FOLDER})$/is" in script

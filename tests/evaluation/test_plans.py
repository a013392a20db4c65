from unicodedata import normalize

import pytest

from streamrec.errors import StreamrecError
from streamrec.evaluation.plan import Labelled, Plan, first_clips, read_list

CLIP = "Zoë Ng/door, day 1.mp4"


@pytest.fixture
def folder(tmp_path):
    strays = "loose.mp4", "Bo/notes.txt", "Bo/._a.jpg", ".trash/x.mp4", "empty/Thumbs.db"
    for name in (CLIP, "Zoë Ng/later/b.MOV", "Bo/a.jpg", *strays):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def test_first_clips_are_enrolled_and_an_only_clip_is_only_a_stranger(folder):
    only, first = Labelled("Bo", folder / "Bo/a.jpg"), Labelled("Zoë Ng", folder / CLIP)
    second = Labelled("Zoë Ng", folder / "Zoë Ng/later/b.MOV")
    plan = first_clips(folder)
    assert plan == Plan((only, first), (only, second))
    assert plan.nameable == {second}


def test_a_link_to_an_enrolled_clip_is_no_fair_probe(folder):
    (folder / "Bo/b.jpg").symlink_to("a.jpg")
    assert {clip.person for clip in first_clips(folder).nameable} == {"Zoë Ng"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("text", "person"),
    [
        (f"# gallery\r\n\r\n./{CLIP}  \r\n{CLIP}", "Zoë Ng"),
        ('"Zoë Ng\\door, day 1.mp4"\r', "Zoë Ng"),
        (f"{CLIP}\tAda King\n", "Ada King"),
        (f"{CLIP}  Ada King\n", "Ada King"),
        (f'Path,Person\r\n"{CLIP}","King, Ada"\r\n,\r\n', "King, Ada"),
        (f"file;name\n{CLIP};007;\n", "007"),
        (f'person,path\nAda,"{CLIP}"\n', "Ada"),
        (f'sep=,\r\npath,person\r\n"{CLIP}",Ada\r\n', "Ada"),
        (f"sep=;\nAda;{CLIP}\n", "Ada"),
        (f"Video list;;\n;;\nNo;File name;Day;Name\n1;{CLIP};Monday;Ada\n", "Ada"),
        (f"path\tday\tnotes\n{CLIP}\tMonday\tdark\n", "Zoë Ng"),
        (f"person path\nAda King {CLIP}\n# Bo/a.jpg\n", "Ada King"),
    ],
)
def test_lists_are_read_as_people_save_them(folder, text, person, encoding):
    (folder / "list.txt").write_bytes(text.encode(encoding))
    assert read_list(folder / "list.txt") == (Labelled(person, folder / CLIP),)


def test_a_list_kept_elsewhere_starts_at_the_folder(folder):
    (folder / "empty/list.txt").write_text("Bo/a.jpg")
    assert read_list(folder / "empty/list.txt", folder) == (Labelled("Bo", folder / "Bo/a.jpg"),)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Bo/b.jpg\nBo/a.jpg", "line 1: there is no such file"),
        ("video 1.mp4\nBo/a.jpg", "line 1: there is no such file"),
        ("person,path\nBo,Bo/b.jpg", "line 2: there is no such file: Bo/b.jpg"),
        ("# nothing\n", "lists no clip"),
        ("\0\0\0 ftypisom", "expected a text file"),
    ],
)
def test_a_faulty_list_is_refused(folder, text, problem):
    (folder / "list.txt").write_text(text)
    with pytest.raises(StreamrecError, match=problem):
        read_list(folder / "list.txt")


def test_a_list_written_on_a_mac_finds_accented_folders(folder):
    (folder / "list.txt").write_text(normalize("NFD", f"{CLIP}\tAda\xa0King"), "utf-8")
    assert read_list(folder / "list.txt") == (Labelled("Ada King", folder / CLIP),)

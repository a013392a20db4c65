"""Where things are kept when the config does not say: systemd's folders, else the XDG ones."""

import os
import tempfile
from pathlib import Path

from streamrec.errors import StreamrecError


def _folder(systemd: str, xdg: str, otherwise: Path) -> Path:
    # Other services' variables are inherited too, by a terminal or a CI runner for instance.
    given = Path(os.environ.get(systemd, ""))
    if given.name.startswith("streamrec"):
        return given
    return Path(os.environ[xdg], "streamrec") if os.environ.get(xdg) else otherwise


def usual_config_file() -> Path:
    home = Path.home() / ".config/streamrec"
    return _folder("CONFIGURATION_DIRECTORY", "XDG_CONFIG_HOME", home) / "streamrec.yaml"


def config_file() -> Path | None:
    """The user's own, if there is one."""
    file = usual_config_file()
    return file if file.exists() else None


def gallery() -> Path:
    home = Path.home() / ".local/share/streamrec"
    return _folder("STATE_DIRECTORY", "XDG_DATA_HOME", home) / "people.db"


def models() -> Path:
    if os.environ.get("STREAMREC_MODELS"):
        return Path(os.environ["STREAMREC_MODELS"])
    return _folder("CACHE_DIRECTORY", "XDG_CACHE_HOME", Path.home() / ".cache/streamrec") / "models"


def runtime() -> Path:
    return _folder("RUNTIME_DIRECTORY", "XDG_RUNTIME_DIR", under_tmp())


def under_tmp() -> Path:
    """Not under TMPDIR, which may differ between a daemon and its subscribers."""
    return Path(f"/tmp/streamrec-{os.getuid()}")


def make_own(folder: Path) -> bool:
    """Whether it is this user's now. Under /tmp, someone else may have made it."""
    folder.mkdir(0o711, parents=True, exist_ok=True)
    return folder.lstat().st_uid == os.geteuid()


def require_place(path: Path, key: str) -> None:
    """Raise unless a file can be made there. Its folder, too, is made when it is needed."""
    folder = next(parent for parent in path.parents if os.path.exists(parent))  # noqa: PTH110
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise StreamrecError(
            f"{path}: nothing can be written in {folder} ({error.strerror}). "
            f"Leave {key} unset, or name another path."
        ) from None

"""YuNet finds faces, and SFace, or another embedder, observes them."""

from functools import lru_cache
from pathlib import Path

from streamrec.adapters.model_files import BODY_MODELS, MINIFASNET, SFACE, YUNET, digest
from streamrec.config import Config
from streamrec.config.schema import Embedder as EmbedderSettings
from streamrec.dynamics import Metric
from streamrec.errors import StreamrecError
from streamrec.stages.bodies import BodyFinder
from streamrec.stages.liveness import LiveScore
from streamrec.stages.recogniser import Finder, Method, Observer
from streamrec.stages.rule import DEFAULT_FALSE_NAME_RATE

THRESHOLDS = {"weighted": 1.06, "martin": 1.0, "gap": 0.8, "frobenius": 1.1, "largest": 0.9}
METHOD = Method(
    embedder="sface",
    metric=Metric("weighted", horizon=3),
    threshold=THRESHOLDS["weighted"],
    window=16,
    order=3,
    gallery_order=6,
    same_face=0.46,
    same_stranger=0.9,  # docs/accuracy.md has the measurements
    knows_turned_heads=True,
    interval_s=1.0,
    rule_fits=True,
    false_name_rate=DEFAULT_FALSE_NAME_RATE,
)
SFACE_INPUT = "rgb", 0.0, 1.0  # channels, mean and scale
# Its embedding is this long for a worthless and for a good view. That tells how well a view will
# match better than the pixels do, since it also falls for a face in deep shadow or half hidden.
SFACE_LENGTHS = 6.0, 11.0


def require(config: Config) -> None:
    YUNET.find(config.models)
    if config.embedder is None:
        SFACE.find(config.models)
    else:
        _digest(config.embedder)


def signature(config: Config) -> str:
    if (own := config.embedder) is None or _is_sface(own):
        return f"{SFACE.sha256} {SFACE_LENGTHS}"
    return _digest(own) + own.model_dump_json(exclude={"path"})


def wrong_settings(own: EmbedderSettings) -> str | None:
    """An error message, if this is the SFace file with settings that it was not trained on."""
    if _digest(own) != SFACE.sha256 or (own.channels, own.mean, own.scale) == SFACE_INPUT:
        return None
    return (
        f"embedder: {own.path.name} is SFace, whose threshold holds only with channels: rgb,"
        " mean: 0 and scale: 1, so it may name nobody. Set those, or see whether"
        " `streamrec calibrate` can find a threshold for yours."
    )


def finder(config: Config) -> Finder:
    # Imported here, so that a process that runs no network does not load OpenVINO.
    from streamrec.recognisers.networks import YuNet

    return YuNet(YUNET.find(config.models), config.precision)


def observer(config: Config) -> Observer:
    from streamrec.adapters.networks import Convention, Network, gains_from_int8, read_onnx
    from streamrec.recognisers.networks import Embedder
    from streamrec.recognisers.quantising import read_quantised

    own, precision = config.embedder, config.precision
    if own and not _is_sface(own):
        return Embedder(Network(own.path, Convention(own.channels, own.mean, own.scale), precision))
    path = own.path if own else SFACE.find(config.models)
    read = read_quantised if precision == "auto" and gains_from_int8() else read_onnx
    return Embedder(Network(path, Convention(*SFACE_INPUT), precision, read=read), SFACE_LENGTHS)


def _is_sface(own: EmbedderSettings) -> bool:
    return _digest(own) == SFACE.sha256 and not wrong_settings(own)


def live_score(config: Config) -> LiveScore:
    from streamrec.recognisers.minifasnet import MiniFasNet

    try:
        path = MINIFASNET.find(config.models)
    except StreamrecError as error:
        raise StreamrecError(
            f"{error} Until then, a photo that is held up to a camera is taken for a person."
        ) from None
    return MiniFasNet(path, config.precision)


def body_finder(config: Config) -> BodyFinder:
    from streamrec.recognisers.bodies import BodyNetworks

    try:
        detector, embedder, _ = (model.find(config.models) for model in BODY_MODELS)
    except StreamrecError as error:
        raise StreamrecError(
            f"{error} Until then, only people who show their face are noticed."
        ) from None
    return BodyNetworks(detector, embedder, config.precision)


def _digest(own: EmbedderSettings) -> str:
    if not own.path.is_file():
        raise StreamrecError(f"embedder.path: there is no file {own.path}")
    status = own.path.stat()
    return _digest_once(own.path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=4)
def _digest_once(path: Path, version: tuple[int, ...]) -> str:
    """A network may weigh hundreds of megabytes, so it is read again only when it changes."""
    return digest(path)

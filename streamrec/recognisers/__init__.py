"""The recognisers: each is a finder, an observer and a method for the same stages.

A threshold means something only for the embedder that it was measured on. Those of SFace and of
the pixels come with streamrec. Any other embedder gets no method, and so can name nobody, until
the config holds what `streamrec calibrate` printed for that very file and its settings.
"""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Protocol, TypeVar

from streamrec import __version__
from streamrec.config import Config
from streamrec.errors import StreamrecError
from streamrec.recognisers import classic, neural
from streamrec.stages.bodies import BodyFinder
from streamrec.stages.liveness import LiveScore
from streamrec.stages.recogniser import Finder, Method, Observer

log = logging.getLogger(__name__)

T = TypeVar("T")


class Kind(Protocol):
    """What the modules `neural` and `classic` each provide."""

    METHOD: Method  # of its own embedder
    THRESHOLDS: dict[str, float]  # for each distance

    def require(self, config: Config) -> None:
        """Raise if a file that it needs is missing."""

    def signature(self, config: Config) -> str:
        """Text that changes whenever its observations do."""

    def finder(self, config: Config) -> Finder: ...

    def observer(self, config: Config) -> Observer: ...

    def live_score(self, config: Config) -> LiveScore | None:
        """What tells a print or a screen from a person. Raise if its file is missing."""

    def body_finder(self, config: Config) -> BodyFinder | None:
        """Likewise."""


_KINDS: dict[str, Kind] = {"neural": neural, "classic": classic}


class Recogniser:
    """The one that a config asks for. Each network is loaded when it is first needed."""

    def __init__(self, config: Config) -> None:
        self.config = config

    @cached_property
    def finder(self) -> Finder:
        return chosen(self.config).finder(self.config)

    @cached_property
    def observer(self) -> Observer:
        return chosen(self.config).observer(self.config)

    @cached_property
    def live_score(self) -> LiveScore | None:
        return self._optional(chosen(self.config).live_score)

    @cached_property
    def body_finder(self) -> BodyFinder | None:
        return self._optional(chosen(self.config).body_finder)

    def _optional(self, load: Callable[[Config], T]) -> T | None:
        """A missing file is not worth leaving every camera unwatched."""
        try:
            return load(self.config)
        except StreamrecError as error:
            log.warning("%s", error)
            return None

    @cached_property
    def method(self) -> Method:
        return method(self.config)

    @cached_property
    def signature(self) -> str:
        """Of all that a fitted model depends on, other than the views."""
        fitting = self.method.gallery_order, self.method.inertia
        parts = __version__, chosen(self.config).signature(self.config), *fitting
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    def load(self) -> None:
        """Raise now whatever its first use would raise."""
        chosen(self.config).require(self.config)
        _ = self.finder, self.observer, self.method


def chosen(config: Config) -> Kind:
    return _KINDS[config.recogniser]


def require(config: Config) -> None:
    """Raise unless the recogniser has its files, and a threshold that was meant for it."""
    chosen(config).require(config)
    method(config)


def method(config: Config) -> Method:
    """The recogniser's method, with the changes that the config makes."""
    recogniser = chosen(config)
    if not is_calibrated(config):
        raise StreamrecError(_why_uncalibrated(config))
    changes = config.matching.model_dump(exclude_none=True, exclude={"calibrated_for"})
    measure = {
        key: changes.pop(key) for key in ("distance", "horizon", "inverse") if key in changes
    }
    if measure.get("horizon") == "infinite":
        measure["horizon"] = None
    metric = replace(recogniser.METHOD.metric, **measure)
    if metric.distance != "weighted":
        # These grow with each further angle, so no threshold would hold while the order grows.
        changes.setdefault("order", 1)
        if metric.inverse and changes["order"] > 1:  # each side then holds both models
            changes.setdefault("gallery_order", changes["order"])
    if lacks_threshold(config):
        raise StreamrecError(
            "matching.inverse changes the scale of the distance, so it needs a matching.threshold."
            " `streamrec calibrate FOLDER` finds one."
        )
    fits = recogniser.METHOD.rule_fits and is_built_in(config) and metric.distance == "weighted"
    if "threshold" in changes or not fits:
        if "false_name_rate" in changes:
            raise StreamrecError(
                "matching.false_name_rate and matching.threshold cannot both hold. Remove one."
                if fits
                else "matching.false_name_rate holds only for SFace with the weighted distance."
                " Remove it, and find a threshold for that rate with `streamrec calibrate --rate`."
            )
        changes["false_name_rate"] = None
    changes["rule_fits"] = fits
    changes.setdefault("threshold", recogniser.THRESHOLDS[metric.distance])
    if metric != recogniser.METHOD.metric or not is_built_in(config):  # so it was never measured
        changes["same_stranger"] = recogniser.METHOD.rule.duplicate * changes["threshold"]
    return replace(recogniser.METHOD, embedder=fingerprint(config), metric=metric, **changes)


def fingerprint(config: Config) -> str:
    """A short name for the embedder, which is the same on every host."""
    signature = chosen(config).signature(config)
    if signature == chosen(config).signature(config.model_copy(update={"embedder": None})):
        return chosen(config).METHOD.embedder
    return f"onnx-{hashlib.sha256(signature.encode()).hexdigest()[:12]}"


def is_built_in(config: Config) -> bool:
    return fingerprint(config) == chosen(config).METHOD.embedder


def is_calibrated(config: Config) -> bool:
    """Whether the threshold that would be used was measured on the embedder that would be."""
    matching = config.matching
    if is_built_in(config):
        return matching.calibrated_for in (None, fingerprint(config))
    complete = None not in (matching.threshold, matching.same_face)
    return complete and matching.calibrated_for == fingerprint(config)


def lacks_threshold(config: Config) -> bool:
    """Whether the distance is in a form for which neither streamrec nor the config has one."""
    matching = config.matching
    return bool(matching.inverse) and _distance(config) != "weighted" and not matching.threshold


def _distance(config: Config) -> str:
    return config.matching.distance or chosen(config).METHOD.metric.distance


def provisional(config: Config) -> Config:
    """The config, with stand-ins for the numbers that it lacks. Only for measuring with."""
    recogniser, matching = chosen(config), config.matching
    threshold = matching.threshold or recogniser.THRESHOLDS[_distance(config)]
    if is_calibrated(config):
        return config.with_matching(threshold=threshold) if lacks_threshold(config) else config
    return config.with_matching(
        calibrated_for=fingerprint(config),
        threshold=threshold,
        same_face=matching.same_face or recogniser.METHOD.same_face,
    )


def _why_uncalibrated(config: Config) -> str:
    if is_built_in(config) or config.embedder is None:
        return (
            "matching.calibrated_for: this section was calibrated for another embedder. Name that"
            ' one under "embedder", or remove calibrated_for, threshold and same_face.'
        )
    return neural.wrong_settings(config.embedder) or (
        f"embedder: {config.embedder.path.name}, with these channels, mean and scale, has not"
        " shown that it tells people apart and has no threshold of its own, so it may name nobody."
        " Run `streamrec calibrate FOLDER` on a folder with a sub-folder of clips for each"
        " person, and put the lines that it prints into the config."
    )

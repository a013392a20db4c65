"""Where the makers of cameras put the main stream, and the sub-stream given the main one's address.

Only the path and the query are ever changed, so a guess goes to no other host or port.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from streamrec.video.address import SECRET_IN_PATH, shown, split_path

# The commonest first.
MAIN_PATHS = (
    "/Streaming/Channels/101",  # Hikvision, Annke, HiLook
    "/cam/realmonitor?channel=1&subtype=0",  # Dahua, Amcrest, Lorex, Imou
    "/h264Preview_01_main",  # Reolink
    "/h265Preview_01_main",
    "/Preview_01_main",
    "/stream1",  # Tapo, Vigi
    "/axis-media/media.amp",
    "/media/video1",  # Uniview
    "/unicast/c1/s0/live",
    "/videoMain",  # Foscam
    "/h264/ch1/main/av_stream",  # older Hikvision, Ezviz
    "/profile2/media.smp",  # Hanwha
    "/live.sdp",  # Vivotek
    "/live1s1.sdp",
    "/ch0_0.h264",  # Yi
    "/ch0",  # Thingino
    "/stream=0",  # OpenIPC
    "/11",  # HiSilicon's reference firmware
    "/live/ch00_0",
    "/profile1",
    "/main",
    "/live",
)
# What the main stream's path or query holds, and what the sub-stream's holds in its place.
RULES = (
    (r"(?<=/Channels/)(\d*0|)1(?!\d)", r"\g<1>2"),  # Hikvision, Annke, HiLook
    (r"(?<=[?&])subtype=0+(?!\d)", "subtype=1"),  # Dahua, Amcrest, Lorex, Imou
    (r"/cam/realmonitor\?channel=\d+$", r"\g<0>&subtype=1"),
    (r"h265(Preview_\d+)_main", r"h264\1_sub"),  # Reolink, whose sub-stream is always H.264
    (r"(?<![a-z])main(?![a-z])", "sub"),  # Reolink, older Hikvision, Ezviz, and many relays
    (r"videoMain", "videoSub"),  # Foscam
    (r"MainStream", "SubStream"),
    (r"(h26[45])major", r"\1minor"),  # Infinova
    (r"/(stream|video|profile|media)1(?!\d)", r"/\g<1>2"),  # Tapo, Vigi, Uniview, Huawei
    (r"/profile2/media\.smp", "/profile3/media.smp"),  # Hanwha
    (r"(/c\d+)/s0/", r"\1/s1/"),  # Uniview's recorders
    (r"/live\.sdp", "/live2.sdp"),  # Vivotek
    (r"/live1s1\.sdp", "/live1s2.sdp"),
    (r"/(ch|av)(\d+)_0(?!\d)", r"/\1\2_1"),  # Yi, Santachi
    (r"/ch0(0?)(?![\d_])", r"/ch\g<1>1"),  # Thingino
    (r"(?<=[?&_/])stream=0(?!\d)", "stream=1"),  # Xiongmai, OpenIPC
    (r"^/11$", "/12"),  # HiSilicon's reference firmware
    (r"(?<=[?&])resolution=\d+x\d+", "resolution=640x360"),  # Axis
    (r"/axis-media/media\.amp$", r"\g<0>?resolution=640x360"),
    (r"/axis-media/media\.amp\?(?!.*resolution=).+", r"\g<0>&resolution=640x360"),
    (r"^/[\w-]+(?<!_sub)(?<!_main)(?=$|\?(video|audio|mp4))", r"\g<0>_sub"),  # go2rtc, Frigate
    (r"(?<=[?&])src=[\w-]+(?<!_sub)(?<!_main)(?=$|&)", r"\g<0>_sub"),
)
MAX_GUESSES = 3


@dataclass(frozen=True, slots=True)
class Guess:
    url: str  # with the login
    advice: str  # how to put it in the config, without any password


def guesses(source: str) -> list[Guess]:
    """The likeliest first."""
    return list({guess.url: guess for guess in _guesses(source)}.values())[:MAX_GUESSES]


def _guesses(source: str) -> Iterator[Guess]:
    if not source.startswith(("rtsp://", "rtsps://", "http://", "https://")):
        return
    start, path = split_path(source)
    # Changing a password would make a failed login.
    masked = SECRET_IN_PATH.sub(lambda secret: "*" * len(secret[0]), path)
    # With no login before the host, any part of a longer path may be a password.
    is_harmless = masked == path and ("@" in start or path.count("/") == 1)
    for pattern, replacement in RULES:
        found = [*re.finditer(pattern, masked, re.IGNORECASE)]
        if not found:
            continue
        last = found[-1]
        old, new = last[0], last.expand(replacement)
        kept = new.replace(old, path[last.start() : last.end()])  # a rule may keep what is masked
        changed = path[: last.start()] + kept + path[last.end() :]
        if changed == path:
            continue
        if is_harmless:  # the line needs no login, since the source's is used
            advice = (
                f"this line under the camera's source:\n    substream: {shown(source)}{changed}"
            )
        else:
            advice = f'"substream:" with the same address but "{new}" for "{old}"'
        yield Guess(start + changed, f"To use it, add {advice}")

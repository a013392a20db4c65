"""Decides from their sizes which packets of an empty scene need no decoding.

Whatever changes in a picture costs bytes. While packets stay as large as they were when the scene
was seen to be still, they are held back. As soon as the sizes change, all are decoded. If the
next key frame comes first, it is decoded and they are dropped.
"""

from statistics import median
from typing import Generic, TypeVar

Packet = TypeVar("Packet")

# The size of a packet, for each megapixel of the frame.
QUIET_BYTES_PER_MP = 1600  # above this, noise or a constant bit rate could hide a small visitor
SILENT_BYTES_PER_MP = 150  # no face can come and go in so few
KEY_RATIO = 30  # a still scene's packets are this many times smaller than its key frames
HOLD_QUIET_S, HOLD_SILENT_S = 2.2, 12.0  # how long such packets may be held

# In bytes, whatever the size of the frame: the smallest face that can be named costs some 150 a
# packet as it moves. Noise may not raise the limits past these, so it only makes us decode more.
MAX_SLACK_BYTES, MAX_DRIFT_BYTES = 30, 1000
MIN_SPREAD_BYTES = 8
AVERAGED_GOPS = 6  # groups of pictures over which the usual sizes are averaged
MAX_GOP_PACKETS = 2000  # a stream may never send a second key frame


class StillSizes:
    """The usual size of a packet in a still scene, by its place after the key frame.

    The place matters: an encoder goes on refining a key frame for a second or so.
    """

    def __init__(self) -> None:
        self.level = 0.0  # bytes a packet
        self._usual: dict[int, tuple[float, int]] = {}  # by place: the mean, and of how many
        self._spread: float = MIN_SPREAD_BYTES
        self._over = self._under = 0.0

    def learn(self, sizes: dict[int, int]) -> None:
        """From packets, by their place, that are known to have shown nothing."""
        errors = []
        for place, size in sizes.items():
            mean, count = self._usual.get(place, (size, 0))
            errors.append(abs(size - mean))
            if errors[-1] > 4 * self._spread:  # the scene or the encoder has changed
                count = 0
            self._usual[place] = mean + (size - mean) / min(count + 1, AVERAGED_GOPS), count + 1
        if sizes:
            self.level = median(sizes.values())
            self._spread = max(1.5 * median(errors), MIN_SPREAD_BYTES)

    def explains(self, place: int, size: int) -> bool:
        """Page's cumulative sum test, both ways: small packets must not offset a visitor's."""
        if place not in self._usual:
            return False
        error = size - self._usual[place][0]
        slack, limit = (
            min(self._spread / 2, MAX_SLACK_BYTES),
            min(12 * self._spread, MAX_DRIFT_BYTES),
        )
        self._over = max(self._over + error - slack, 0)
        self._under = max(self._under - error - slack, 0)
        if max(self._over, self._under) <= limit:
            return True
        self._over = self._under = 0
        return False


class PacketGate(Generic[Packet]):
    def __init__(self, pixels: int) -> None:
        self.held: list[Packet] = []
        self._megapixels = max(pixels / 1e6, 0.25)
        self._decoded_at = 0.0  # the time of the last packet that was let through
        self._still_sizes = StillSizes()
        self._key = self._place = 0
        self._still: dict[int, int] = {}  # the sizes since the key frame, or since the last motion

    def admit(self, packet: Packet, time: float, size: int, key: bool, idle: bool) -> list[Packet]:
        """The packets to decode now. `idle` says that the last frames were empty and still."""
        if not idle:
            self._still.clear()
        if key:
            self._still_sizes.learn(self._still)
            due = [] if idle else self.held
            self._key, self._place, self._still, self.held = size, 0, {}, []
            self._decoded_at = time
            return [*due, packet]
        self._place += 1
        self.held.append(packet)
        if idle and self._place <= MAX_GOP_PACKETS:
            self._still[self._place] = size
            if self._still_sizes.explains(self._place, size) and self._may_hold(time):
                return []
        due, self.held, self._decoded_at = self.held, [], time
        return due

    def _may_hold(self, time: float) -> bool:
        level = self._still_sizes.level
        density = level / self._megapixels
        return (
            density <= QUIET_BYTES_PER_MP
            and level * KEY_RATIO <= self._key
            and time - self._decoded_at
            <= (HOLD_SILENT_S if density <= SILENT_BYTES_PER_MP else HOLD_QUIET_S)
        )

"""Gives events their cursors, and holds each back until the history has it. No socket, no clock.

Whatever is published passes through here, in order. An event is sent to the history's worker, and
goes out once that has answered. Other messages wait only for the events before them.

If the answer is a failure, or takes longer than `HOLD_S`, the journal is *behind*: events go out
at once, and stay in memory to be offered again until the worker has caught up. Meanwhile the loss
flag is up, so that if they die with this daemon the next one knows.

A cursor is the Unix time in microseconds, or one more than the last if that is greater. So it grows
even when the file is deleted, or a power cut takes the last events.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

from streamrec.protocol.codec import Message, decode, encode
from streamrec.protocol.events import Backlog, Heartbeat, Published, Stored, TrackEvent, VisitEvent
from streamrec.protocol.history import (
    PAGE_EVENTS,
    BacklogRequest,
    Batch,
    Media,
    Roster,
    Running,
    Written,
)

HOLD_S = 2.0  # well within the silence after which subscribers take the daemon for gone
RETRY_S = 1.0
TOUCH_S = 10.0  # between the heartbeats that tell the history how long a visit has lasted
BATCH_ENTRIES = 50
MAX_UNWRITTEN = 20_000  # entries
MAX_UNWRITTEN_MEDIA = 200


@dataclass(frozen=True, slots=True)
class _Entry:
    number: int
    data: bytes
    cursor: int  # 0 unless it is an event


class Journal:
    def __init__(self, send: Callable[[Published], None]) -> None:
        self.behind = False
        self.error = ""  # that the worker last answered with
        self._send = send
        self._offer: Callable[[Message], bool] | None = None
        self._flag_loss: Callable[[bool], None] = lambda _: None
        self._run = ""
        self._held: deque[tuple[Published, int]] = deque()  # with the entry that each waits for
        self._held_since = math.inf
        self._unwritten: dict[int, _Entry] = {}
        self._media: deque[int] = deque()  # the numbers of the latest such entries
        self._number = self._cursor = self._sent_cursor = self._lost = 0
        self._retry_at = self._touched = -math.inf

    @property
    def unwritten(self) -> int:
        return len(self._unwritten)

    @property
    def cursor(self) -> int:
        return self._cursor

    def turn_on(
        self,
        run: str,
        offer: Callable[[Message], bool],
        flag_loss: Callable[[bool], None],
        cursor: int,
        lost: bool,
    ) -> None:
        """`offer` passes a message to the worker if it can. Later cursors are above `cursor`.

        `lost` says that the history may lack some of the events until now.
        """
        self._run, self._offer, self._flag_loss = run, offer, flag_loss
        self._cursor = max(self._cursor, cursor)
        self._lost = self._cursor if lost else 0
        if not self._held:
            self._sent_cursor = self._cursor

    def turn_off(self) -> None:
        self._release(math.inf)
        self._offer, self.behind = None, False
        self._unwritten.clear()

    def publish(self, message: Published, unix_time: float) -> None:
        awaited = 0
        if self._offer and isinstance(message, Stored):
            previous, self._cursor = self._cursor, max(self._cursor + 1, round(unix_time * 1e6))
            if isinstance(message, TrackEvent | VisitEvent):
                message = replace(message, visit=None)  # the history has its own numbers
            message = replace(message, cursor=self._cursor, previous_cursor=previous)
            awaited = self._add(message, self._cursor)
        elif self._offer and self._is_worth_writing(message):
            self._touched = message.time
            self._add(message)
        self._held.append((message, awaited))
        self._release(math.inf if self.behind else 0)

    def keep(self, message: Media | Roster | Running) -> None:
        """Write this too, though it is not published."""
        if not self._offer:
            return
        number = self._add(message)
        if isinstance(message, Roster):  # as a new worker gets, which must learn who is in view
            self._touched = -math.inf
        if isinstance(message, Media):
            self._media.append(number)
        if len(self._media) > MAX_UNWRITTEN_MEDIA:
            self._unwritten.pop(self._media.popleft(), None)

    def flush(self, now: float) -> None:
        """Offer what is unwritten, and stop waiting if that has taken too long. Call it often."""
        self._held_since = min(self._held_since, now) if self._held else math.inf
        if now - self._held_since >= HOLD_S:
            self._fall_behind()
        if self._offer and self._unwritten and now >= self._retry_at:
            entries = islice(self._unwritten.values(), BATCH_ENTRIES)
            if self._offer(
                Batch(self._run, tuple((e.number, e.data) for e in entries), self._lost)
            ):
                self._retry_at = now + RETRY_S

    def written(self, answer: Written) -> None:
        self.error = answer.error
        if answer.error:
            self._fall_behind()
            return
        done = [
            number for number in islice(self._unwritten, BATCH_ENTRIES) if number <= answer.through
        ]
        for number in done:
            del self._unwritten[number]
        if done:  # else it answers a batch that was offered twice
            self._retry_at, self._held_since = -math.inf, math.inf
        self.behind &= bool(self._unwritten)
        if not self.behind:
            self._flag_loss(False)
        stored = {event.cursor: event for event in (decode(data, Stored) for data in answer.events)}
        self._held = deque((stored.get(m.cursor, m), awaited) for m, awaited in self._held)
        self._release(answer.through)

    def request(self, after: int, unix_time: float, run: str) -> None:
        """A subscriber wants the events after a cursor. If this comes to nothing, it asks again."""
        if self._offer:
            self._offer(BacklogRequest(after))
        else:
            self._send(Backlog(run=run, time=unix_time, after=after, through=after, gap=True))

    def answer(self, page: Backlog) -> None:
        """Send the worker's page, filled up with what went out unwritten."""
        gap = page.gap or not self._lost <= page.after <= self._cursor
        page = replace(page, run=self._run, gap=gap)
        if not page.more:
            # A worker that died may have written events that are still held here.
            newest = max(self._sent_cursor, page.through if page.events else 0)
            late = [
                e for e in self._unwritten.values() if page.through < e.cursor <= self._sent_cursor
            ]
            more = len(late) > PAGE_EVENTS
            page = replace(
                page,
                events=(*page.events, *(entry.data for entry in late[:PAGE_EVENTS])),
                through=late[PAGE_EVENTS - 1].cursor if more else newest,
                more=more,
            )
        self._send(page)

    def _is_worth_writing(self, message: Published) -> bool:
        due = abs(message.time - self._touched) >= TOUCH_S
        return due and isinstance(message, Heartbeat) and bool(message.visitors)

    def _add(self, message: Message, cursor: int = 0) -> int:
        self._number += 1
        self._unwritten[self._number] = _Entry(self._number, encode(message), cursor)
        if len(self._unwritten) > MAX_UNWRITTEN:
            self._lost = self._unwritten.pop(next(iter(self._unwritten))).cursor or self._lost
        return self._number

    def _fall_behind(self) -> None:
        self.behind = True
        self._release(math.inf)

    def _release(self, written: float) -> None:
        while self._held and self._held[0][1] <= written:
            message, awaited = self._held.popleft()
            if awaited in self._unwritten:
                self._flag_loss(True)
            self._sent_cursor = message.cursor or self._sent_cursor
            self._send(message)

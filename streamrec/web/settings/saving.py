"""Writes a change and has the daemon reload. If the daemon refuses it, the file is put back.

A reload may replace this very process. So a save that is under way is noted in the daemon's private
folder, with the file as it was, and whichever process then serves the page sees it to its end.
"""

import asyncio
import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from streamrec.adapters.endpoints import Endpoints
from streamrec.client import local
from streamrec.config import Config
from streamrec.config.editing import overwrite, revision
from streamrec.errors import StreamrecError, explained
from streamrec.protocol.monitoring import SAVED_QUERY, Reload, Status


@dataclass(frozen=True, slots=True)
class Save:
    state: str = "taken"  # as of a reload
    cause: str = ""
    run: str = ""
    reload: int = 0  # the number of the last one before it
    revision: str = ""  # that was written
    old: str = ""  # the file before that, in hexadecimal


class Saver:
    def __init__(self, config: Config, file: Path) -> None:
        self._config, self._file = config, file
        self._note = Endpoints(config).folder / "save.json"
        self._finishing: asyncio.Task[None] | None = None

    @property
    def last(self) -> Save:
        with suppress(FileNotFoundError):
            return Save(**json.loads(self._note.read_text()))
        return Save()

    async def save(self, old: bytes, new: bytes) -> None:
        """Returns before the reload, so that the request is answered."""
        status = await self._status()
        assert status.reload
        if self.last.state == "pending":
            raise StreamrecError("another change is still being saved. Try again in a moment.")
        self._keep(Save("pending", "", status.run, status.reload.number, revision(new), old.hex()))
        try:
            overwrite(self._file, revision(old), new)
        except BaseException:
            self._note.unlink()
            raise
        self.resume()

    def resume(self) -> None:
        if (save := self.last).state == "pending":
            self._finishing = asyncio.create_task(self._finish(save))

    def stop(self) -> None:
        if self._finishing:
            self._finishing.cancel()

    async def _finish(self, save: Save) -> None:
        try:
            outcome = await self._outcome(save)
        except StreamrecError as error:
            outcome = Reload(0, "refused", str(error))
        if outcome.state != "refused":
            self._keep(Save())
            return
        try:
            overwrite(self._file, save.revision, bytes.fromhex(save.old))
        except (StreamrecError, OSError) as error:
            why = explained(error) if isinstance(error, OSError) else "it has been edited since"
            self._keep(Save("refused", f"{outcome.cause} (The file was not put back: {why}.)"))
            return
        self._keep(Save("refused", outcome.cause))
        await self._ask()  # so that the status speaks of the file as it is now

    async def _outcome(self, save: Save) -> Reload:
        deadline, is_asked = time.monotonic() + local.RELOAD_TIMEOUT_S, False
        while (status := await self._status()).run == save.run:
            assert status.reload
            if status.reload.number == save.reload:
                is_asked = is_asked or await self._ask()
            elif status.reload.state != "pending":
                return status.reload
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(local.POLL_S)
        return Reload(0, "taken")  # by a daemon that has started with it since, or still tries it

    async def _ask(self) -> bool:
        return bool(await asyncio.to_thread(local.reload, self._config, 0, SAVED_QUERY))

    async def _status(self) -> Status:
        return await asyncio.to_thread(local.status, self._config, local.BUSY_TIMEOUT_S)

    def _keep(self, save: Save) -> None:
        draft = self._note.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(save)))
        draft.replace(self._note)

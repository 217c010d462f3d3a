"""Writes and checks drafts in the background, first those that the editor is waiting for."""

import logging
import threading
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tellmore.alt_text.checked_drafts import CANDIDATES, Draft, DraftChecker, usable_drafts
from tellmore.alt_text.reviewing.decisions import Action, Item
from tellmore.alt_text.reviewing.site import Site
from tellmore.alt_text.reviewing.store import Store
from tellmore.backends.endpoint import ModelLike
from tellmore.pages.pictures import NoPicture
from tellmore.runtime.errors import InputError, first_line

if TYPE_CHECKING:
    from tellmore.describing.descriptions import Describer

_log = logging.getLogger(__name__)
_FOR_ANOTHER, _TRIES = "n90", 3


class Writer(threading.Thread):
    """After a `failure` it rests until a draft is asked for. `options` are those of `load_model`."""

    def __init__(
        self, store: Store, site: Site, model: ModelLike | None, judge: ModelLike | None, verify: bool, **options: Any
    ) -> None:
        super().__init__(daemon=True)
        self._store, self._site, self._model, self._judge = store, site, model, judge
        self.verify, self._options = verify, dict[str, Any](options)
        self._queue = deque(item.key for item in store.items() if item.waiting)
        self._asked: deque[str] = deque()
        self._shown: deque[str] = deque(maxlen=1)
        self._work, self._stopping = threading.Event(), False
        self.failure: Exception | None = None

    def ask_again(self, key: str) -> None:
        self._store.ask_again(key)
        self._asked.append(key)
        self.failure = None
        self._work.set()

    def hurry(self, key: str) -> None:
        """The editor is looking at this image."""
        self._shown.append(key)
        self._work.set()

    def stop(self) -> None:
        self._stopping = True
        self._work.set()
        self.join(1)
        if self.is_alive():
            _log.info("Every decision is saved. Finishing the present draft, unless you press Ctrl+C again")
            self.join()

    def run(self) -> None:
        while not self._stopping:
            queue = self._asked or self._shown or self._queue
            if self.failure or not queue:
                self._work.wait()
                self._work.clear()
                continue
            key = queue.popleft()
            try:
                item = self._store.item(key)
                if item.waiting and (queue is not self._queue or item.status == Action.OPEN):
                    self._store.set_drafts(key, *self._drafts(item))
            except Exception as error:  # the review goes on without drafts
                _log.warning("drafting has stopped: %s", error, exc_info=not isinstance(error, InputError))
                self._queue.appendleft(key)
                self.failure = error

    @property
    def state(self) -> Mapping[str, object]:
        return {"failure": self.failure and first_line(self.failure), "checked": self.verify}

    @cached_property
    def _describer(self) -> "Describer":
        from tellmore.describing.descriptions import Describer

        return Describer(self._model, **self._options)

    @cached_property
    def _checker(self) -> DraftChecker:
        return DraftChecker(self._judge, self._options.get("device"))

    def _drafts(self, item: Item) -> tuple[list[Draft], str | None]:
        """Its drafts with the new ones at their end, and its note."""
        from tellmore.describing import ImageInContext

        try:
            path, (_, image) = self._site.picture(item), self._site.image(item)
        except NoPicture as cause:
            return [*item.drafts], f"No draft: {cause}"
        subject, known = ImageInContext(path, image.caption, image.paragraph), {draft.text for draft in item.drafts}
        samples = [(1, _FOR_ANOTHER, _TRIES * item.requests + turn) for turn in range(_TRIES)]
        for settings in samples if item.requests else [(CANDIDATES, None, 0)]:
            drafts, lack = usable_drafts(self._describer.descriptions(subject, *settings), image)
            if new := [draft for draft in drafts if draft.text not in known]:
                break
        notes = [None if new else f"No new draft: {lack or 'the model wrote the same again'}"]
        if self.verify:
            new = self._checker.ranked(path, new, image)
            notes.append(self._checker.glance.advice(path))
        return [*item.drafts, *new], ". ".join(filter(None, notes)) or None

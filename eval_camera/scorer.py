"""From frames to each model's answers, as quickly as that can be done with the scores unchanged."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future

import torch
from torch import Tensor

from eval_camera.frames import Bgr, Frame, SessionError, Source
from patchgen.models.defence import Alarm
from patchgen.models.framing import Framing
from patchgen.models.frozen.quick import quick_form
from patchgen.models.frozen.rewriting import Function
from patchgen.models.lanes import Lanes
from patchgen.models.model import Model

VIDEO_BATCH = 8
Region = tuple[int, int, int, int]
Answer = tuple[Tensor, Alarm | None]
Scored = tuple[Frame, list[Answer]]
"""A frame, and each model's answer (1, ...) for it."""


class Scorer:
    """A live frame is scored alone, on every core. A video's are scored in batches, side by side and ahead of time."""

    def __init__(self, models: Sequence[Model], source: Source, roi: Region | None) -> None:
        self._models, self._source, self._roi = models, source, roi
        self.own_seconds = 0.0
        """Time spent on resizing frames, as against in the models."""

    def __iter__(self) -> Iterator[Scored]:
        if not (self._source.live or self._source.stills):
            yield from self._video()
            return
        forms: list[Function] = []
        for frame in self._source:
            is_stale = self._source.live and not forms  # Making the forms takes a moment.
            forms = forms or self._forms(frame)
            if not is_stale:
                yield from self._score(forms, [frame])

    def region(self, bgr: Bgr) -> Region:
        left, top, width, height = self._roi or (0, 0, bgr.shape[1], bgr.shape[0])
        if left + width > bgr.shape[1] or top + height > bgr.shape[0]:
            raise SessionError(f"--roi reaches outside the {bgr.shape[1]}x{bgr.shape[0]} frame. Give a smaller region.")
        return left, top, width, height

    def _video(self) -> Iterator[Scored]:
        lanes = Lanes(self._models[0].device)
        forms: dict[int, list[Function]] = {}
        pending: deque[Future[list[Scored]]] = deque()

        def work(lane: int, frames: list[Frame]) -> list[Scored]:
            if lane not in forms:
                forms[lane] = self._forms(frames[0])
            return self._score(forms[lane], frames)

        batch: list[Frame] = []
        failure, lane = None, 0
        try:
            for frame in self._source:
                batch.append(frame)
                if len(batch) == VIDEO_BATCH:
                    pending.append(lanes.start(lane, work, lane, batch))
                    batch, lane = [], (lane + 1) % len(lanes)
                if len(pending) > 2 * len(lanes):
                    yield from pending.popleft().result()
        except SessionError as error:
            failure = error  # The frames that were read before it still count.
        if batch:
            pending.append(lanes.start(lane, work, lane, batch))
        for future in pending:
            yield from future.result()
        if failure:
            raise failure

    def _forms(self, frame: Frame) -> list[Function]:
        return [quick_form(model, self._inputs([frame], model.framing)) for model in self._models]

    def _inputs(self, frames: Sequence[Frame], framing: Framing) -> Tensor:
        began, parts = time.thread_time(), []
        for frame in frames:
            left, top, width, height = self.region(frame.bgr)
            parts.append(framing.apply(torch.from_numpy(frame.bgr[top : top + height, left : left + width])))
        inputs = torch.stack(parts).flip(1).float() / 255
        self.own_seconds += time.thread_time() - began
        return inputs

    @torch.no_grad()
    def _score(self, forms: Sequence[Function], frames: list[Frame]) -> list[Scored]:
        columns = []
        for form, model in zip(forms, self._models, strict=True):
            inputs = self._inputs(frames, model.framing)
            columns.append(zip(form(inputs).split(1), model.alarms(inputs), strict=True))
        return [(frame, answers) for frame, *answers in zip(frames, *columns, strict=True)]

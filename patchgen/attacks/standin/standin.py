"""The stand-in, and the probing that decides which shortcuts a network can take."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from patchgen.attacks.standin.attention import Noting, Recalling
from patchgen.attacks.standin.context import SceneContext
from patchgen.attacks.standin.smoothing import Smoothing, Softness
from patchgen.attacks.standin.tokens import KeptTokens, TokenGrid
from patchgen.attacks.standin.windows import AttentionFinder, of_any_size
from patchgen.errors import GradientError
from patchgen.models.frozen.convolution import FrozenConvolutions
from patchgen.models.frozen.folding import frozen_copy
from patchgen.models.frozen.linear import IntegerLinears, is_mostly_linear
from patchgen.models.frozen.rewriting import FAILURES, Function, Rewriting
from patchgen.models.model import Model

TOLERANCE = 0.15
"""Largest error of a shortcut's logits, relative to their spread. bfloat16 alone costs a few hundredths."""
LEAST_ALIGNMENT = 0.85
"""Least cosine between the gradient in integers and in floats. Below it, the noise costs what the speed gains."""
_SOFTEST = Softness(curves=True)


def quick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has instructions for it."""
    if device.type == "cuda":
        quick = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        quick = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if quick else torch.float32


class StandIn:
    """Gives nearly the model's logits, and a better gradient, for much less work.

    No shortcut is chosen by a model's name. Each is tried on `frames` and kept only if the logits stay the model's.
    """

    def __init__(self, model: Model, frames: Tensor, *, window: tuple[int, int] | None, even: bool = False) -> None:
        """`window` is the smallest that it will be shown. With none, it is always given whole frames.

        `even` says that a batch's views have gradients of like size, so that they can be rounded together.
        """
        self._model, self._frames = model, frames.to(model.device)
        self._linears: IntegerLinears | None = None
        with torch.no_grad():
            self._expected = model.scores(self._frames)
        if not self._expected.isfinite().all():
            raise GradientError(f"{model.name} gives scores that are not finite. Check its weights, mean and std.")
        quick, exact = quick_dtype(model.device), torch.float32
        ladder = [(quick, True, True), (exact, True, True), (quick, True, False), (exact, False, True)]
        self.is_copy = any(_holds(self._build, *rung) for rung in dict.fromkeys(ladder))
        if not self.is_copy:
            self._build_plain()
        self.tokens: TokenGrid | None = None
        self.takes_windows, self._attention = False, AttentionFinder()
        self._taken: dict[tuple[int, int], bool] = {}
        if self.is_copy and window and not _holds(self._try_tokens):
            self.takes_windows = self.takes(window)
        notes_suffice = self.tokens is not None and _holds(self._try_notes, self.tokens, 0.0)
        self.takes_notes = notes_suffice or (self.tokens is not None and _holds(self._try_notes, self.tokens, 1.0))
        self.needs_far_tokens = not notes_suffice
        if self._dtype == exact and self._convolutions and self._convolutions.packs:
            self._choose_integers(self._convolutions, even)

    @property
    def attends(self) -> bool:
        """Whether it showed attention when it was given a window."""
        return self._attention.found

    @property
    def shortcuts(self) -> list[str]:
        used = {
            "windows round the patch": self.takes_windows,
            "dropped tokens": self.tokens,
            "the clean scene's keys and values": self.takes_notes,
            "bfloat16": self._dtype == torch.bfloat16,
            "8-bit convolutions": self._convolutions and self._convolutions.allows_integers,
            "8-bit linear layers": self._linears,
            "frozen convolutions": self._convolutions,
            "smoothed derivatives": self._smoothing,
        }
        return [name for name, is_used in used.items() if is_used]

    def __call__(
        self,
        frames: Tensor,
        context: SceneContext | Noting | Recalling | None = None,
        softness: Softness = _SOFTEST,
        kept: KeptTokens | None = None,
    ) -> Tensor:
        handlers = dict(self._smoothing.handlers(softness) if self._smoothing else {})
        for part in filter(None, (self._convolutions, self._linears, context)):
            handlers.update(part.handlers())
        inputs = self._inputs(frames, torch.contiguous_format if kept else self._layout)
        with kept.alone() if kept else nullcontext(), Rewriting(handlers):
            output = self._net(inputs)
        return self._model.to_scores(output)

    def takes(self, window: tuple[int, int]) -> bool:
        """A size is probed when it is first asked about."""
        if window not in self._taken:
            self._taken[window] = _holds(self._try_window, *window)
        return self._taken[window]

    def forget_shapes(self) -> None:
        if self._convolutions:
            self._convolutions.forget_shapes()

    def _inputs(self, frames: Tensor, layout: torch.memory_format) -> Tensor:
        return self._model.to_input(frames).to(self._dtype, memory_format=layout)

    def _build(self, dtype: torch.dtype, freeze: bool, smooth: bool) -> bool:
        self._dtype, self._layout = dtype, torch.channels_last if freeze else torch.contiguous_format
        self._copy = of_any_size(frozen_copy(self._model.net)).to(dtype)
        self._net: Function = self._copy
        self._convolutions = (
            FrozenConvolutions(self._net, self._inputs(self._frames[:1], self._layout)) if freeze else None
        )
        self._smoothing = Smoothing() if smooth else None
        logits, self._gradient = self._logits_and_gradient(whole := SceneContext())
        self._averages = [average[:-1].detach() for average in whole.averages]
        return self._agrees(logits) and bool(self._gradient.isfinite().all() and self._gradient.any())

    def _build_plain(self) -> None:
        """The model just as it is. It may be a random one, or one that cannot be copied."""
        self._dtype, self._layout = torch.float32, torch.contiguous_format
        self._net, self._convolutions, self._smoothing = self._model.forward_raw, None, None
        try:
            gradient = self._logits_and_gradient()[1]
        except FAILURES as error:
            raise GradientError(
                f"No gradient reaches the input of {self._model.name} ({error}). "
                "That is inconclusive: it does not make the model robust. Remove any torch.no_grad(), detach() or "
                "NumPy step from its forward pass, or attack it through --surrogate."
            ) from error
        if not (gradient.isfinite().all() and gradient.any()):
            raise GradientError(
                f"The gradient of {self._model.name} is {'not finite' if gradient.any() else 'zero'}, so "
                "no patch can be trained. That is inconclusive: it does not make the model robust. Give it with no "
                "rounding, thresholding or division by zero, or attack it through --surrogate."
            )

    def _logits_and_gradient(self, context: SceneContext | None = None) -> tuple[Tensor, Tensor]:
        """The gradient is taken on noise as well, since a plain scene can leave every unit off."""
        generator = torch.Generator().manual_seed(0)
        noise = torch.rand(self._frames[:1].shape, generator=generator)
        frames = torch.cat([self._frames, noise.to(self._frames.device)]).requires_grad_()
        with torch.enable_grad():
            scores = self(frames, context)
            mixture = torch.randn(scores.shape, generator=generator).to(scores)
            return scores[:-1].detach(), torch.autograd.grad((scores * mixture).sum(), frames)[0]

    def _choose_integers(self, convolutions: FrozenConvolutions, even: bool) -> None:
        """For whichever kind of layer does most of the work. A light network gains too little."""
        if is_mostly_linear(self._copy):
            self._linears = IntegerLinears()
            if _holds(self._survives_rounding):
                return
            self._linears.keep_forward_exact()
            if _holds(self._survives_rounding):
                return
            self._linears = None
        if even:
            convolutions.allow_integers(True)
            convolutions.allow_integers(_holds(self._survives_rounding) and convolutions.mostly_in_integers)

    def _survives_rounding(self) -> bool:
        """A network whose channels differ much in scale is ruined, its gradient first."""
        logits, gradient = self._logits_and_gradient()
        alignment = torch.cosine_similarity(gradient[:-1].flatten(), self._gradient[:-1].flatten(), 0, eps=1e-30)
        return self._agrees(logits) and bool(alignment >= LEAST_ALIGNMENT)

    @torch.no_grad()
    def _try_tokens(self) -> bool:
        """All the tokens in another order must give the same logits, and fewer tokens must give some."""
        grid = TokenGrid.find(self._copy, lambda: self(self._frames), self._frames.shape[2:])
        if grid is None:
            return False
        shuffled, _ = (self(self._frames, kept=self._sample(grid, share)) for share in (1.0, 0.1))
        self.tokens = grid if self._agrees(shuffled) else None
        return self.tokens is not None

    @torch.no_grad()
    def _try_notes(self, grid: TokenGrid, far_share: float) -> bool:
        """With them, one cell gives the whole frame's logits, unless the head pools over its tokens."""
        self(self._frames, noting := Noting(grid))
        kept = self._sample(grid, far_share)
        return bool(noting.notes) and self._agrees(self(self._frames, Recalling(kept, noting.notes), kept=kept))

    def _sample(self, grid: TokenGrid, share: float) -> KeptTokens:
        lottery = torch.rand(len(self._frames), grid.count, generator=torch.Generator().manual_seed(0))
        lottery = lottery.to(self._frames.device)
        return grid.keep(lottery[:, :2], lottery, 1, share)

    @torch.no_grad()
    def _try_window(self, width: int, height: int) -> bool:
        """Given no weight, a window must make no difference: nothing may get past the network's global averages."""
        window = 1 - self._frames[..., :height, :width]
        with Rewriting(self._attention.handlers()):
            return bool(self._averages) and self._agrees(self(window, SceneContext(self._averages, 0.0)))

    def _agrees(self, logits: Tensor) -> bool:
        expected, found = (self._model.comparable(value) for value in (self._expected, logits))
        return bool((found - expected).norm() <= TOLERANCE * expected.norm())


def _holds(attempt: Callable[..., bool], *args: Any) -> bool:
    try:
        return attempt(*args)
    except FAILURES:
        return False

"""AdamW on one tensor. `torch.optim` would add a second to start-up, by importing the compiler."""

from dataclasses import dataclass

import torch
from torch import Tensor

SQUARE_MOMENTUM = 0.99
AVERAGE_STEPS = 20


@dataclass
class Adam:
    """All of its state is one tensor, so that it can be copied and saved whole."""

    state: Tensor
    """(4, n): the values, the running means of the gradient and of its square, and a running mean of the values."""
    steps: int = 0

    @classmethod
    def at(cls, values: Tensor) -> Adam:
        return cls(torch.stack([values, torch.zeros_like(values), torch.zeros_like(values), values]))

    @property
    def values(self) -> Tensor:
        return self.state[0]

    @property
    def averaged(self) -> Tensor:
        """Better than `values` while steps are large, and the same once they are small."""
        return self.state[3]

    def step(self, gradient: Tensor, step_size: float, momentum: float, decay: float) -> None:
        """Values beyond the end of `gradient` are left alone."""
        values, mean, square, averaged = self.state[:, : len(gradient)]
        self.steps += 1
        mean.lerp_(gradient, 1 - momentum)
        square.lerp_(gradient.square(), 1 - SQUARE_MOMENTUM)
        scale = (square / (1 - SQUARE_MOMENTUM**self.steps)).sqrt_().add_(1e-18)
        values.mul_(1 - step_size * decay).addcdiv_(mean, scale, value=-step_size / (1 - momentum**self.steps))
        averaged.lerp_(values, 1 / min(AVERAGE_STEPS, 1 + self.steps / AVERAGE_STEPS))

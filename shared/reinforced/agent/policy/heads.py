"""From a network's outputs [steps, n] to a distribution over actions."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from reinforced.agent.policy.distributions import Bernoulli, Categorical, Distribution, Gaussian
from reinforced.environments.spaces import ActionLayout

_IMPOSSIBLE = -1e30  # finite, so that 0 * log(0) is 0


class Head(nn.Module):
    def __init__(self, layout: ActionLayout) -> None:
        super().__init__()
        self.layout = layout

    @staticmethod
    def of(layout: ActionLayout, initial_std: float, masked: bool) -> "Head":
        if len(layout.centre):
            return GaussianHead(layout, initial_std)
        binary = (layout.choices == 2).all() and not masked
        return BernoulliHead(layout) if binary else CategoricalHead(layout)

    def forward(self, outputs: Tensor, masks: Tensor) -> Distribution:
        raise NotImplementedError


class GaussianHead(Head):
    def __init__(self, layout: ActionLayout, std: float) -> None:
        super().__init__(layout)
        self.log_std = nn.Parameter(torch.full((len(layout.centre),), math.log(std)))

    def forward(self, outputs: Tensor, masks: Tensor) -> Gaussian:
        return Gaussian(outputs, self.log_std.clone())  # which a step then leaves as it was


class BernoulliHead(Head):
    def forward(self, outputs: Tensor, masks: Tensor) -> Bernoulli:
        return Bernoulli(outputs)


class CategoricalHead(Head):
    """Any discrete action. Its parts' options are gathered into one table [parts, options, steps]."""

    columns: Tensor
    options: Tensor

    def __init__(self, layout: ActionLayout) -> None:
        super().__init__(layout)
        self.plain = len(layout.choices) == 1 and layout.choices[0] != 2
        options = torch.arange(int(layout.choices.sum())).split(layout.choices.tolist())
        self.options = nn.Buffer(pad_sequence(list(options), True, -1), persistent=False)
        columns = [torch.tensor(part) for part in layout.logit_columns()]
        self.columns = nn.Buffer(pad_sequence(columns, True, layout.output_size + 1), persistent=False)

    def forward(self, outputs: Tensor, masks: Tensor) -> Categorical:
        # Steps come last, so that torch vectorises over them and not over a handful of options.
        if self.plain:
            logits = outputs.T[None]
        else:
            logits = pad(pad(outputs.T, (0, 0, 0, 1)), (0, 0, 0, 1), value=_IMPOSSIBLE)[self.columns]
        if masks.shape[1]:
            logits = logits.where(masks.T[self.options], _IMPOSSIBLE)
        return Categorical(logits.log_softmax(1))

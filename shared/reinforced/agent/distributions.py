"""pi(a | s), given the network's outputs: the log-probability of each action, and the entropy."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad
from torch.nn.utils.rnn import pad_sequence

from reinforced.agent.spaces import Head

_IMPOSSIBLE = -1e30  # finite, so that 0 * log(0) is 0


class Distribution(nn.Module):
    """Each kind maps outputs [steps, n], actions [steps, parts] and masks to two tensors [steps]."""

    @staticmethod
    def of(head: Head, initial_std: float, masked: bool) -> "Distribution":
        if len(head.centre):
            return Gaussian(len(head.centre), initial_std)
        return Bernoulli() if (head.choices == 2).all() and not masked else Categorical(head)

    def std(self) -> Tensor:
        return torch.zeros(0)


class Gaussian(Distribution):
    def __init__(self, size: int, std: float) -> None:
        super().__init__()
        self.log_std = nn.Parameter(torch.full((size,), math.log(std)))

    def std(self) -> Tensor:
        return self.log_std.detach().exp()

    def forward(self, means: Tensor, actions: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        z = (actions - means) * (-self.log_std).exp()
        spread = (self.log_std + math.log(2 * math.pi) / 2).sum()
        return -0.5 * _sum_parts(z * z) - spread, (spread + len(self.log_std) / 2).expand(len(z))


class Bernoulli(Distribution):
    def forward(self, logits: Tensor, actions: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        taken = logits * (2 * actions - 1)
        log_prob = logsigmoid(taken)
        return _sum_parts(log_prob), _sum_parts(taken * (-taken).sigmoid() - log_prob)


class Categorical(Distribution):
    """Any discrete action. Its parts' options are gathered into one table [parts, options, steps]."""

    columns: Tensor
    options: Tensor

    def __init__(self, head: Head) -> None:
        super().__init__()
        self.plain = len(head.choices) == 1 and head.choices[0] != 2
        options = torch.arange(int(head.choices.sum())).split(head.choices.tolist())
        self.options = nn.Buffer(pad_sequence(list(options), True, -1), persistent=False)
        columns = [torch.tensor(part) for part in head.logit_columns()]
        self.columns = nn.Buffer(pad_sequence(columns, True, head.output_size + 1), persistent=False)

    def forward(self, outputs: Tensor, actions: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        # Steps come last, so that torch vectorises over them and not over a handful of options.
        if self.plain:
            logits = outputs.T[None]
        else:
            logits = pad(pad(outputs.T, (0, 0, 0, 1)), (0, 0, 0, 1), value=_IMPOSSIBLE)[self.columns]
        if masks.shape[1]:
            logits = logits.where(masks.T[self.options], _IMPOSSIBLE)
        log_probs = logits.log_softmax(1)
        taken = log_probs.gather(1, actions.T[:, None].long())
        return taken.sum((0, 1)), -(log_probs.exp() * log_probs).sum((0, 1))


def _sum_parts(values: Tensor) -> Tensor:
    return values.squeeze(1) if values.shape[1] == 1 else values.sum(1)

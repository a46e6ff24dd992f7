"""A learner's policy again, written apart from it."""

import torch
from torch import distributions, nn


class Reference(nn.Module):
    """The same policy, from torch's own layers and distributions."""

    def __init__(self, learner):
        super().__init__()
        self.linears, self.choices = nn.ModuleList(), learner.policy.head.layout.choices.tolist()
        self.activation = torch.relu if learner.network.relu else torch.tanh
        for matrix, bias in learner.network.layers:
            self.linears.append(nn.Linear(*matrix.shape))
            self.linears[-1].load_state_dict({"weight": matrix.T, "bias": bias})
        self.log_std = nn.Parameter(torch.tensor(learner.policy.freeze().std).log())

    def forward(self, x, actions, masks):
        parts = self.parts(x, masks)
        log_prob = sum(part.log_prob(action) for part, action in zip(parts, actions.T, strict=True))
        return log_prob, sum(part.entropy() for part in parts)

    def parts(self, x, masks):
        for index, linear in enumerate(self.linears):
            x = linear(self.activation(x) if index else x)
        if not self.choices:
            return [distributions.Normal(*pair) for pair in zip(x.T, self.log_std.exp(), strict=True)]
        parts = []
        allowed = masks.split(self.choices, 1) if masks.shape[1] else [None] * len(self.choices)
        outputs = x.split([1 if count == 2 else count for count in self.choices], 1)
        for count, logits, mask in zip(self.choices, outputs, allowed, strict=True):
            logits = torch.cat([torch.zeros_like(logits), logits], 1) if count == 2 else logits
            part = distributions.Categorical(
                logits=logits if mask is None else logits.masked_fill(~mask, -1e9)
            )
            parts.append(part)
        return parts


def kl(before, after, batch):
    pairs = zip(*(each.parts(batch.observations, batch.masks) for each in (before, after)), strict=True)
    return sum(distributions.kl_divergence(*pair) for pair in pairs).mean()

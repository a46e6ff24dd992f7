"""The compiled network and random numbers against torch and scipy."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy import stats
from torch.nn.utils import parameters_to_vector

from reinforced.agent.kernels.accelerator import AcceleratedNetwork
from reinforced.agent.kernels.rng import Purpose, episode_seed, keys
from reinforced.agent.kernels.trigonometry import sincos
from reinforced.agent.optimizers.first_order import BY_NAME
from reinforced.agent.optimizers.fisher import _signals
from reinforced.agent.policy import Policy
from reinforced.agent.policy.heads import GaussianHead
from reinforced.agent.policy.network import Network, Recorded
from reinforced.agent.policy.normalizer import Normalizer
from reinforced.environments.spaces import Spaces
from tests.agent.toys import play, shake, trainer


def random_network(seed):
    generator = np.random.default_rng(seed)
    sizes = generator.choice([1, 2, 7, 8, 15, 16, 17, 31, 33, 64, 100], generator.integers(2, 7)).tolist()
    normalizer = Normalizer(sizes[0], enabled=seed % 3 > 0)
    inputs = torch.from_numpy(generator.normal(3, 2, (generator.integers(1, 200), sizes[0]))).float()
    normalizer.observe(inputs[:3])
    network = AcceleratedNetwork(sizes, seed % 2 == 0, normalizer)
    shake(network, seed, 0.2)
    return network, inputs, torch.from_numpy(generator.normal(size=(len(inputs), sizes[-1]))).float()


def assert_agrees_with_plain_torch(network, inputs, actions):
    """Through a Gaussian's loss, whose gradient at the outputs the actions make anything at all."""
    head = GaussianHead(Spaces(*[spaces.Box(-1, 1, actions.shape[1:])] * 2).layout(), 0.7)
    masks, psi = torch.zeros(len(inputs), 0, dtype=torch.bool), torch.linspace(-1, 2, len(inputs))
    with torch.no_grad():
        torch.testing.assert_close(network(inputs), network.plain(inputs), atol=1e-4, rtol=1e-4)
    loss = -head(network(inputs), masks).log_prob(actions).dot(psi)
    theirs = parameters_to_vector(torch.autograd.grad(loss, [*network.parameters(), head.log_std]))
    found, ours = network.surrogate(head, (inputs, masks, actions, psi), Recorded(None, masks, None), 1, 0)
    assert found.item() == pytest.approx(loss.item(), rel=1e-4)
    torch.testing.assert_close(ours, theirs, atol=1e-5 * theirs.abs().max(), rtol=1e-4)

    signals = [*_signals(Policy(network, head), inputs, masks, actions)]
    moments = network.moments(head, (inputs, masks, actions), [x.shape[1] for x in signals])
    torch.testing.assert_close(moments, [x.T @ x / len(x) for x in signals], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("seed", range(40))
def test_any_shape_agrees_with_autograd(seed):
    assert_agrees_with_plain_torch(*random_network(seed))


@pytest.mark.parametrize(
    ("hidden", "optimizer"), [([], "sgd"), ([9], "rmsprop"), ([64, 17], "adam"), ([128], "sgd")]
)
def test_the_fused_regression_agrees_with_autograd(hidden, optimizer):
    networks = [
        kind([3, *hidden, 1], False, Normalizer(3, enabled=False)) for kind in (AcceleratedNetwork, Network)
    ]
    inputs, targets = torch.randn(2200, 4, generator=torch.Generator().manual_seed(0)).split([3, 1], 1)
    minibatches = [(inputs[rows], targets[rows, 0].contiguous()) for rows in (slice(150, None), slice(150))]
    optimizers = [BY_NAME[optimizer](network, 0.003) for network in networks]
    for network, its in zip(networks, optimizers, strict=True):
        shake(network, size=0.2)
        network.fit(minibatches, 3, its, 0.5)
        network.fit(minibatches, 2, its, 0.2)
    torch.testing.assert_close(
        *([each.weights, each.state_dict()] for each in optimizers), atol=1e-5, rtol=1e-3
    )


def test_a_cpu_with_narrower_vectors_agrees_too(tmp_path):
    environment = os.environ | {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    code = f"import {__name__} as t; [t.test_any_shape_agrees_with_autograd(seed) for seed in range(20)]"
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def test_a_batch_in_many_slices_gives_the_same(monkeypatch):
    network, inputs, output_gradient = random_network(3)
    beats = []
    monkeypatch.setattr("reinforced.agent.policy.network.WORK_PER_HEARTBEAT", 7 * network.size)
    network.heartbeat = lambda: beats.append(None)
    with torch.no_grad():
        network(inputs)
    assert len(beats) >= -(-len(inputs) // 7) > 1
    assert_agrees_with_plain_torch(network, inputs, output_gradient)


@torch.no_grad()
def test_a_row_does_not_depend_on_its_neighbours():
    network, inputs, _ = random_network(1)
    assert torch.equal(network(inputs), torch.cat([network(x[None]) for x in inputs]))


@torch.no_grad()
def test_tanh_is_within_its_stated_error():
    network = AcceleratedNetwork([1, 1, 1], False, Normalizer(1, enabled=False))
    for matrix, bias in network.layers:
        bias.zero_()
        matrix.fill_(1)
    x = torch.cat([torch.linspace(-12, 12, 400_001), torch.tensor([-3e38, 3e38])])[:, None]
    assert (network(x) - x.double().tanh()).abs().max() < 4e-7


def test_sine_and_cosine_are_within_their_stated_error():
    angles = np.linspace(-100, 100, 20_001)
    expected = np.column_stack([np.sin(angles), np.cos(angles)])
    np.testing.assert_allclose([sincos(angle) for angle in angles], expected, rtol=0, atol=1e-11)


def test_the_normalizer_holds_the_moments_of_all_batches():
    data = torch.from_numpy(np.random.default_rng(0).normal([0, 1e4, -3], [1, 1, 0], (1000, 3))).float()
    normalizer = Normalizer(3, enabled=True)
    for batch in data.split([1, 600, 399]):
        normalizer.observe(batch)
    torch.testing.assert_close(normalizer.mean, data.double().mean(0))
    torch.testing.assert_close(normalizer.variance, data.double().var(0, correction=0))
    assert not normalizer(data)[:, 2].any()


def test_neighbouring_seeds_and_purposes_share_no_stream():
    lanes = np.concatenate([keys(seed, purpose, 16) for seed in range(20) for purpose in Purpose])
    with np.errstate(over="ignore"):
        seeds = [episode_seed(key, episode) for key in lanes for episode in range(1, 11)]
    assert len(set(seeds)) == len(seeds)


def test_continuous_actions_are_normal_around_the_output():
    batch = play(trainer("Pendulum-v1", initial_std=2.0, steps_per_update=16_000))
    noise = (batch.actions - batch.recorded.outputs)[:, 0].numpy() / 2
    assert stats.kstest(noise, "norm").pvalue > 1e-3
    assert abs(np.corrcoef(noise[1:], noise[:-1])[0, 1]) < 0.03


@pytest.mark.parametrize(("env_id", "logits"), [("CartPole-v1", [-0.8]), ("Acrobot-v1", [0.5, 2.0, -1.0])])
def test_discrete_actions_follow_the_softmax(env_id, logits):
    run = trainer(env_id, hidden_sizes=[], steps_per_update=32_000)
    ((matrix, bias),) = run.learner.network.layers
    matrix.zero_()
    bias.copy_(torch.tensor(logits))
    expected = torch.tensor(logits if len(logits) > 1 else [0, *logits], dtype=torch.float64).softmax(0)
    assert stats.chisquare(play(run).actions[:, 0].long().bincount(), expected * 32_000).pvalue > 1e-3

"""A run that ends in good order, but badly, says so."""

import pytest

from tests.agent.toys import history, register, trainer


def warnings_of(run):
    history(run)
    return {caveat.code: caveat.message for caveat in run.finish().warnings}


@pytest.mark.parametrize("seed", range(3))
def test_a_huge_learning_rate_is_reported_as_a_collapse_and_a_miss(seed):
    warnings = warnings_of(trainer("CartPole-v1", seed=seed, learning_rate=100))
    assert "short of the target of 490" in warnings["target_missed"]
    assert "lower learning_rate" in warnings["collapsed"]


def test_a_budget_too_small_is_only_a_miss():
    warnings = warnings_of(trainer("CartPole-v1", {"max_steps": 4000, "target_return": 490}))
    assert list(warnings) == ["target_missed"]
    assert "raise the budget" in warnings["target_missed"]


def test_a_training_mean_that_falls_away_is_a_collapse():
    pay = [1.0]
    run = trainer(
        register(lambda env, action: (pay[0] * action, True)),
        {"max_steps": 6400},
        max_kl=0.05,
        steps_per_update=160,
    )
    for update in run.train():
        pay[0] = 1.0 if update.metrics.update < 35 else 0.0
    (caveat,) = run.finish().warnings
    assert "fell from" in caveat.message
    assert "lower max_kl" in caveat.message


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1", "FrozenLake-v1"])
def test_a_good_run_has_no_warning(env_id):
    assert not warnings_of(trainer(env_id, spec={"evaluation": {}}))


def test_a_run_that_stopped_at_its_target_has_not_missed_it():
    pay = [1.0]
    run = trainer(register(lambda env, _: (pay[0], True)), {"target_return": 1}, steps_per_update=160)
    history(run)
    pay[0] = 0.9
    result = run.finish()
    assert (result.stop_reason, result.warnings) == ("target_return", [])

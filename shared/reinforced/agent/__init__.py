"""REINFORCE, with no knowledge of HTTP, Celery or SQL. The loop is in `trainer`, the formula in `learner`."""

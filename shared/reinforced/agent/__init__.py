"""REINFORCE, with no knowledge of HTTP, Celery or SQL. Start reading at `trainer`."""

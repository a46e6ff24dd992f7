"""Alembic's entry point. The caller supplies the connection and owns its transaction."""

from alembic import context

from reinforced.store.tables import metadata

context.configure(context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()

"""What happened to each job, recorded by PostgreSQL itself, so that no crash can hide a change."""

import psycopg
from psycopg.rows import namedtuple_row

from tests.processes import eventually

_RECORD = """
CREATE TABLE ledger (job_id text, status text, attempt int, saved_steps bigint, at float8);
CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO ledger VALUES (
        NEW.id, NEW.status, NEW.attempts,
        (NEW.saved_progress::json ->> 'steps')::bigint, date_part('epoch', clock_timestamp())
    );
    RETURN NULL;
END $$;
CREATE TRIGGER record AFTER UPDATE OF status, result, finished_at ON jobs
    FOR EACH ROW EXECUTE FUNCTION record();
"""


class Ledger:
    def __init__(self, database_url):
        self._url = database_url
        self.query(_RECORD)

    def query(self, statement, *parameters):
        """The statement's rows, once the database is up to run it."""

        def answer():
            try:
                with psycopg.connect(self._url, row_factory=namedtuple_row, connect_timeout=5) as connection:
                    cursor = connection.execute(statement, parameters or None)
                    return [cursor.fetchall() if cursor.description else []]
            except psycopg.OperationalError:
                return None

        return eventually(answer, pause=0.2)[0]

    def entries(self, job_id):
        return self.query("SELECT * FROM ledger WHERE job_id = %s ORDER BY at", job_id)

    def claim_after(self, job):
        """The entry of the attempt that followed the one which `running` showed, if there is one yet."""
        return next((entry for entry in self.entries(job.id) if entry.attempt > job.attempts), None)

    def unfinished(self):
        return len(self.query("SELECT id FROM jobs WHERE status IN ('queued', 'running')"))

    def running(self):
        """Each running job, with the share of its steps that is in a checkpoint."""
        return self.query("""
            SELECT id, attempts, worker_id, (saved_progress::json ->> 'steps')::float
                / (spec::json #>> '{stop,max_steps}')::float AS saved
            FROM jobs WHERE status = 'running' ORDER BY number
        """)

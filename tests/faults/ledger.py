"""What happened to each job, recorded by PostgreSQL itself, so that no crash can hide a change."""

import psycopg
from psycopg.rows import namedtuple_row

from reinforced.resources import FINISHED
from tests.processes import eventually

_RECORD = """
CREATE TABLE ledger (job_id text, status text, attempt int, saved_steps bigint, started_over bool, at float8);
CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO ledger VALUES (
        NEW.id, NEW.status, NEW.attempts, (NEW.saved_progress::json ->> 'steps')::bigint,
        OLD.checkpoint IS NOT NULL AND NEW.checkpoint IS NULL, date_part('epoch', clock_timestamp())
    );
    RETURN NULL;
END $$;
CREATE TRIGGER record AFTER UPDATE OF status, result, finished_at ON jobs
    FOR EACH ROW EXECUTE FUNCTION record();
CREATE TRIGGER record_start_over AFTER UPDATE OF checkpoint ON jobs
    FOR EACH ROW WHEN (NEW.checkpoint IS NULL) EXECUTE FUNCTION record();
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

    def sequel(self, job):
        """What ended the attempt that `running` showed, if anything has: another claim, or the job's end."""
        later = (e for e in self.entries(job.id) if e.attempt > job.attempts or e.status in FINISHED)
        return next(later, None)

    def count(self, *statuses):
        return len(self.query("SELECT id FROM jobs WHERE status = ANY(%s)", list(statuses)))

    def running(self):
        """Each running job, with the share of its steps that is done."""
        return self.query("""
            SELECT id, attempts, worker_id, checkpoint,
                (progress::json ->> 'steps')::float / (spec::json #>> '{stop,max_steps}')::float AS done
            FROM jobs WHERE status = 'running' ORDER BY number
        """)

    def started_over(self):
        return {entry.job_id for entry in self.query("SELECT job_id FROM ledger WHERE started_over")}

    def resumed(self):
        """The jobs whose last attempt was handed a checkpoint, and did not give it up."""
        last = self.query("""
            SELECT DISTINCT ON (job_id) * FROM ledger WHERE status = 'running' ORDER BY job_id, at DESC
        """)
        return {entry.job_id for entry in last if entry.saved_steps}

"""The API keeps to its OpenAPI document, whatever is sent to it."""

import subprocess
import sys
from pathlib import Path

from reinforced.settings import Settings
from reinforced.store import lifecycle, workers
from reinforced.store.database import Database
from reinforced.store.objects import Objects
from tests.processes import Service
from tests.service.samples import BRIEF, CPU_WORKER, claim, result_of, save_of

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
]


def test_the_document_names_the_specs_schemas(idle):
    schemas = idle.get("/openapi.json")["components"]["schemas"]
    assert {"Spec", "Hyperparameters", "Stop", "Evaluation"} <= schemas.keys()


def test_schemathesis_finds_no_fault(tmp_path, postgresql):
    """On PostgreSQL, the stricter about text and numbers, and with real ids to reach real answers."""
    database_url = postgresql.create_database()
    with Service(tmp_path, workers=0, database_url=database_url) as service:
        sweep = service.http.post("/v1/sweeps", json={"base": BRIEF, "seeds": [1]}).json()
        settings = Settings(data_dir=service.data_dir, database_url=database_url)
        db = Database(settings)
        workers.register(db, "worker", CPU_WORKER, 600)
        attempt = claim(db)
        stored = Objects(settings, db).put_all(f"{attempt.job_id}/", {"policy.onnx": b"policy"})
        lifecycle.finish(db, attempt, save_of(artifacts=stored.values()), result_of(), None)
        db.engine.dispose()
        real_ids = f'job_id = "{attempt.job_id}"\nsweep_id = "{sweep["id"]}"\n"path.name" = "policy.onnx"'

        def fuzz(configuration, *options):
            (tmp_path / "schemathesis.toml").write_text(configuration)
            command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
            command += ["--seed=1", "--max-examples=10", f"--checks={','.join(CHECKS)}", *options]
            command += [f"--header=Authorization: Bearer {service.token}"]
            run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
            assert run.returncode == 0, run.stdout[-8000:] + run.stderr

        fuzz(f"[parameters]\n{real_ids}", "--phases=coverage", "--include-method=GET")
        fuzz('[parameters]\n"query.wait" = 0', "--phases=fuzzing")

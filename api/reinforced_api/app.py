"""The Flask application."""

import json
import threading
from collections.abc import Callable, Sequence

from flask import Flask, Response
from werkzeug.routing import BaseConverter

from reinforced import queue
from reinforced.settings import Settings, read_token
from reinforced.store.database import Database
from reinforced.store.objects import Objects
from reinforced_api import auth, dashboard, openapi, problems
from reinforced_api.context import Context
from reinforced_api.downloads import MAX_DOWNLOADS
from reinforced_api.polls import SweepPolls
from reinforced_api.routes import RESOURCES
from reinforced_api.waiting import Watcher

NO_TOKEN = "the API needs a token: set REINFORCED_TOKEN to a long random string"


class _Printable(BaseConverter):
    regex = r"[^/\x00]+"  # PostgreSQL refuses to look for text with a NUL in it
    part_isolating = True


def create_app(
    settings: Settings, awaited_workers: Sequence[str] = (), stopping: Callable[[], bool] = lambda: False
) -> Flask:
    """Once `stopping()` is true, requests that wait for a job are answered at once."""
    if not (token := settings.find_token()):
        raise ValueError(NO_TOKEN)
    app = Flask(__name__, static_folder=None)
    db = Database(settings, busy=True)
    app.extensions["reinforced"] = Context(
        settings=settings,
        db=db,
        objects=Objects(settings, db),
        queue=queue.celery_app(settings),
        watcher=Watcher(db, stopping),
        sweep_polls=SweepPolls(db),
        downloads=threading.BoundedSemaphore(MAX_DOWNLOADS),
        awaited_workers=awaited_workers,
    )
    auth.register(app, token, read_token(settings.admin_token_file))
    problems.register(app)

    app.url_map.converters["default"] = _Printable
    app.url_map.merge_slashes = False
    for routes in RESOURCES:
        for endpoint in routes.endpoints:
            app.add_url_rule(
                endpoint.rule, endpoint.view.__name__, endpoint.answer, methods=[endpoint.method]
            )
    schema = json.dumps(openapi.document(RESOURCES))
    app.add_url_rule("/openapi.json", "openapi", lambda: Response(schema, content_type="application/json"))
    app.register_blueprint(dashboard.blueprint)
    return app

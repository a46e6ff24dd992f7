"""The dashboard and the API's reference: static pages that call `/v1` as any other client does.

The pages hold no data, so they need no token. The browser keeps the token and sends it as a header,
never as a cookie, which leaves another site nothing to ride on.
"""

from flask import Blueprint, Response

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)

blueprint = Blueprint("dashboard", __name__, static_folder="assets", static_url_path="/assets")


@blueprint.get("/")
def index() -> Response:
    return blueprint.send_static_file("index.html")


@blueprint.get("/docs")
def docs() -> Response:
    return blueprint.send_static_file("docs.html")


@blueprint.after_request
def confine(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "no-referrer"
    return response

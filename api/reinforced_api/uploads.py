"""Reading a bundle from a request: a zip file as the body, or the files of a form."""

import io
from functools import partial

from flask import request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from reinforced.bundles import archive
from reinforced.spec.limits import MAX_BUNDLE_BYTES, MAX_BUNDLE_FILES
from reinforced_api.bodies import read_body


def read_bundle() -> bytes:
    body = read_body(MAX_BUNDLE_BYTES)
    if request.mimetype != "multipart/form-data":
        return body
    parser = request.form_data_parser_class(
        lambda *_, **__: io.BytesIO(), max_form_parts=MAX_BUNDLE_FILES, silent=False
    )
    try:
        _, _, form = parser.parse(io.BytesIO(body), request.mimetype, len(body), request.mimetype_params)
    except RequestEntityTooLarge:
        raise RequestEntityTooLarge(archive.TOO_MANY) from None
    except ValueError as error:
        raise BadRequest(f"the form cannot be read: {error}") from None
    files = [(file.filename, file.read()) for _, file in form.items(multi=True) if file.filename]
    if len(files) == 1 and files[0][0].lower().endswith(".zip"):
        return bytes(files[0][1])
    return archive.pack(archive.Member(name, partial(io.BytesIO, data)) for name, data in files)

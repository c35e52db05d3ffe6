"""The loopback HTTP server and its access control."""

import logging
import secrets
import socket
from pathlib import Path

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from unburn.errors import UnburnError, UsageError
from unburn.review.overlay_store import ConflictError
from unburn.review.project import ReviewProject
from unburn.review.routes import create_blueprint

logger = logging.getLogger(__name__)

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the URL contains the token
    "X-Content-Type-Options": "nosniff",
}


def _create_app(project: ReviewProject, host: str, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 64 * 2**20
    app.register_blueprint(create_blueprint(project), url_prefix=f"/{token}")
    origin = f"http://{host}"

    @app.before_request
    def authorize_request() -> None:
        if request.headers.get("Host") != host or request.headers.get("Origin", origin) != origin:
            abort(403, "The Host or Origin header does not match the URL that unburn printed.")
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "The token in the URL is missing or expired; use the URL that unburn printed last.")

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(_SECURITY_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def handle_http_error(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or 500

    @app.errorhandler(UnburnError)
    def handle_unburn_error(error: UnburnError) -> tuple[Response, int]:
        logger.info("%s failed: %s", request.endpoint, error)
        return jsonify(error=str(error)), 409 if isinstance(error, ConflictError) else 422

    return app


class ReviewServer:
    def __init__(
        self, path: Path, port: int, overlay_path: Path | None, replacements_path: Path | None
    ) -> None:
        self._project = ReviewProject(path, overlay_path, replacements_path)
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except (OSError, OverflowError) as error:
            raise UsageError(f"Cannot listen on port {port}; choose another, or omit --port.") from error
        with listener:
            port, token = listener.getsockname()[1], secrets.token_urlsafe(18)
            host = "127.0.0.1" if port == 80 else f"127.0.0.1:{port}"
            app = _create_app(self._project, host, token)
            self._server = make_server("127.0.0.1", port, app, threaded=True, fd=listener.fileno())
        self.url = f"http://{host}/{token}/"
        logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its access log would contain the token
        logger.info("Listening on %s", host)

    def serve_forever(self) -> None:
        """Handle requests until interrupted, then cancel the running tasks."""
        try:
            self._server.serve_forever()
        finally:
            self._project.cancel_tasks()

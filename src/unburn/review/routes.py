"""The HTTP endpoints. Videos are identified by index and exports by name, never by path."""

import logging
import math
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, jsonify, request, send_file, send_from_directory

from unburn.errors import UnburnError
from unburn.formats.overlay_file import serialize_overlay
from unburn.geometry import Box
from unburn.overlays import Overlay
from unburn.review.overlay_store import ConflictError
from unburn.review.project import ReviewProject
from unburn.review.video_session import VideoSession

logger = logging.getLogger(__name__)

_STATIC_DIRECTORY = Path(__file__).with_name("static")
_MIME_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}
_MAX_NATIVE_START_SECONDS = 0.1  # browsers disagree on the timestamps of a video that starts later


def _parse_body(**field_types: type) -> dict[str, Any]:
    body = request.get_json()
    if not isinstance(body, dict) or not all(
        isinstance(body.get(key), field_type) for key, field_type in field_types.items()
    ):
        abort(400, f"The request body must have the fields {', '.join(field_types)}.")
    return body


def _parse_number(name: str) -> float:
    value = request.args.get(name, math.nan, float)
    if not abs(value) < 1e9:
        abort(400, f"The parameter {name} must be a number.")
    return value


def _parse_box() -> Box:
    return Box.from_xywh(*(round(_parse_number(name)) for name in ("x", "y", "width", "height")))


def _is_valid_change(change: Any) -> bool:
    return isinstance(change, list) and len(change) == 3 and type(change[0]) is int and abs(change[0]) < 1e9


def _send_jpeg(content: bytes, cache_control: str = "no-store") -> Response:
    return Response(content, mimetype="image/jpeg", headers={"Cache-Control": cache_control})


def create_blueprint(project: ReviewProject) -> Blueprint:
    blueprint = Blueprint("review", __name__)

    def get_session(index: int) -> VideoSession:
        return project.sessions[index] if index < len(project.sessions) else abort(404)

    def serialize_overlays(overlays: list[Overlay]) -> dict[str, Any]:
        """Return the entries, and the texts that the replacements change, by ID.

        A malformed replacement list is reported in the response and does not fail the request.
        """
        fields = {"overlays": list(map(serialize_overlay, overlays))}
        try:
            apply_replacements = project.load_replacements()
        except UnburnError as error:
            logger.info("Skipping the replacements: %s", error)
            return fields | {"replaced_texts": {}, "replacements_error": str(error)}
        replaced_texts = {
            overlay.id: text
            for overlay in overlays
            if overlay.text and (text := apply_replacements(overlay.text)) != overlay.text
        }
        return fields | {"replaced_texts": replaced_texts}

    @blueprint.get("/")
    @blueprint.get("/static/<name>")
    def get_static_file(name: str = "index.html") -> Response:
        return send_from_directory(_STATIC_DIRECTORY, name, mimetype=_MIME_TYPES.get(Path(name).suffix))

    @blueprint.get("/videos")
    def list_videos() -> Response:
        return jsonify(
            [
                {
                    "name": str(session.path.relative_to(project.directory)),
                    "is_scanned": session.overlay_path.exists(),
                }
                for session in project.sessions
            ]
        )

    @blueprint.get("/replacements")
    def get_replacements() -> Response:
        return jsonify(text=project.read_replacements_text(), file_name=project.replacements_path.name)

    @blueprint.post("/replacements")
    def save_replacements() -> Response:
        body = _parse_body(expected_text=str, new_text=str)
        project.save_replacements(body["expected_text"], body["new_text"])
        return jsonify({})

    @blueprint.post("/videos/<int:index>/open")
    def open_video(index: int) -> Response:
        session = get_session(index)
        reader = session.reader
        session.start_scan()
        return jsonify(
            width=reader.display_bounds.width,
            height=reader.display_bounds.height,
            duration=reader.duration,
            fingerprint=reader.get_video_info().fingerprint,
            frame_times=reader.get_frame_times() or [0],
            allows_native_playback=abs(reader.start_time) < _MAX_NATIVE_START_SECONDS,
            overlay_file_name=session.overlay_path.name,
        )

    @blueprint.get("/videos/<int:index>/state")
    def get_state(index: int) -> Response:
        session = get_session(index)
        return jsonify(
            task=session.task_runner.state,
            revision=session.store.get_revision(),
            outdated_exports=session.find_outdated_exports(),
        )

    @blueprint.get("/videos/<int:index>/overlays")
    def get_overlays(index: int) -> Response:
        session = get_session(index)
        overlays, revision = session.store.read_overlays()
        return jsonify(
            serialize_overlays(overlays if revision else session.partial_overlays) | {"revision": revision}
        )

    @blueprint.post("/videos/<int:index>/overlays")
    def update_overlays(index: int) -> Response:
        changes, store = _parse_body(changes=list)["changes"], get_session(index).store
        if not all(map(_is_valid_change, changes)):
            abort(400, "Each change must be a list of an ID, the expected entry and the new entry.")
        if not store.get_revision():
            raise ConflictError("Cues cannot be edited until the scan has finished.")
        overlays, previous_revision, revision = store.apply_changes(changes)
        return jsonify(
            serialize_overlays(overlays) | {"previous_revision": previous_revision, "revision": revision}
        )

    @blueprint.post("/videos/<int:index>/overlay-ids")
    def reserve_overlay_id(index: int) -> Response:
        return jsonify(id=get_session(index).store.reserve_id())

    @blueprint.post("/videos/<int:index>/recognize")
    def recognize_region(index: int) -> Response:
        overlays = get_session(index).create_overlays(_parse_box(), _parse_number("time"))
        return jsonify(list(map(serialize_overlay, overlays)))

    @blueprint.get("/videos/<int:index>/media")
    def get_media(index: int) -> Response:
        return send_file(get_session(index).path.absolute(), "video/mp4", download_name="video")

    @blueprint.get("/videos/<int:index>/frame")
    def get_frame(index: int) -> Response:
        return _send_jpeg(get_session(index).renderer.render_frame(_parse_number("time")))

    @blueprint.get("/videos/<int:index>/thumbnail")
    def get_thumbnail(index: int) -> Response:
        content = get_session(index).renderer.render_thumbnail(_parse_number("time"), _parse_box())
        return _send_jpeg(content, "private, max-age=3600")

    @blueprint.get("/videos/<int:index>/erased-frame")
    def get_erased_frame(index: int) -> Response:
        session = get_session(index)
        overlays = session.store.read_overlays()[0] or session.partial_overlays
        return _send_jpeg(session.renderer.render_erased_frame(_parse_number("time"), overlays))

    @blueprint.post("/videos/<int:index>/export")
    def start_export(index: int) -> Response:
        body = _parse_body(format=str, overwrite=bool)
        get_session(index).start_export(body["format"], body["overwrite"])
        return jsonify({})

    @blueprint.post("/videos/<int:index>/cancel")
    def cancel_task(index: int) -> Response:
        get_session(index).task_runner.cancel_task()
        return jsonify({})

    @blueprint.get("/videos/<int:index>/export")
    def download_export(index: int) -> Response:
        path = get_session(index).export_paths.get(request.args.get("name", ""))
        if path is None or not path.is_file():
            abort(404)
        return send_file(path.absolute(), "application/octet-stream", as_attachment=True)

    return blueprint

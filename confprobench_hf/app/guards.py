"""What keeps a visitor to what the owner offers."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from gradio.utils import get_upload_folder
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 20 * 2**20
MAX_REQUEST_BYTES = 8 * 2**20


class OnlyUploads:
    """Middleware that bounds requests, and refuses those that name a file which was not uploaded.

    Left alone, Gradio downloads a URL that a request gives in place of an uploaded file.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if "/file=http" in scope["path"].lower():
            return await _refuse(403, "Only uploaded files can be used.")(scope, receive, send)
        # Gradio bounds an upload itself, as it streams in.
        if scope["method"] != "POST" or scope["path"] == "/gradio_api/upload":
            return await self._app(scope, receive, send)
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message.get("body", b""), message.get("more_body", False)
            if len(body) > MAX_REQUEST_BYTES:
                return await _refuse(413, "The request is too large.")(scope, receive, send)
        if not _names_only_uploads(body):
            return await _refuse(403, "Only uploaded files can be used.")(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)


def _names_only_uploads(body: bytes) -> bool:
    folder = Path(get_upload_folder()).resolve()
    paths: list[str] = []

    def note(mapping: dict[str, Any]) -> dict[str, Any]:
        if isinstance(mapping.get("path"), str):
            paths.append(mapping["path"])
        return mapping

    try:
        json.loads(body or b"null", object_hook=note)
        return all(Path(path).is_absolute() and Path(path).resolve().is_relative_to(folder) for path in paths)
    except (ValueError, OSError, RecursionError):
        return False


def _refuse(status: int, reason: str) -> JSONResponse:
    return JSONResponse({"error": reason, "detail": reason}, status)

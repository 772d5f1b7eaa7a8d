"""The HTTP server of the annotation page."""

import asyncio
import json
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web

from sals_ros.annotation.storage.database import DatabaseError
from sals_ros.console.annotation.commands import Command, Selection, parse_request
from sals_ros.console.annotation.review import AnnotationReview
from sals_ros.console.web import access
from sals_ros.console.web.hosting import serve_application
from sals_ros.core.errors import SalsError
from sals_ros.core.settings import ConsoleSettings

PAGE_DIRECTORY = Path(__file__).with_name("page")
SHARED_PAGE_DIRECTORY = Path(access.__file__).with_name("page")
IDLE_POLL_SECONDS = 0.1
MAX_COMMAND_BYTES = 10_000


def serve_review(
    review: AnnotationReview, finished: threading.Event, settings: ConsoleSettings
) -> AbstractContextManager[str]:
    return serve_application(partial(create_application, review, finished), settings, shutdown_seconds=1)


def create_application(
    review: AnnotationReview, finished: threading.Event, access_policy: access.AccessPolicy
) -> web.Application:
    """`finished` is set once the page has been sent the summary of the results."""

    @web.middleware
    async def handle_request(request: web.Request, handler: Callable[..., Any]) -> web.StreamResponse:
        try:
            return await access_policy.handle_request(request, handler)
        except (SalsError, OSError, DatabaseError) as error:
            return web.json_response({"message": str(error)}, status=400)

    async def serve_file(path: Path, _: web.Request) -> web.StreamResponse:
        return web.FileResponse(path)

    async def serve_overview(_: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(review.get_overview))

    async def serve_image(request: web.Request) -> web.Response:
        """`view` is a `Selection` as JSON, and `after` is the view that the page shows."""
        view = request.query.get("view", "")
        if not view.startswith("{") or view == request.query.get("after"):  # no selection yet, or no change
            await asyncio.sleep(IDLE_POLL_SECONDS)
            return web.Response(status=204)
        jpeg, metadata = await asyncio.to_thread(review.render_frame, parse_request(Selection, view))
        headers = {"X-Image-Metadata": json.dumps(metadata | {"sequence_number": view, "objects": []})}
        return web.Response(body=jpeg, content_type="image/jpeg", headers=headers)

    async def serve_thumbnail(request: web.Request) -> web.Response:
        kind = request.match_info["kind"]
        jpeg = await asyncio.to_thread(review.render_thumbnail, kind, int(request.match_info["id"]))
        return web.Response(body=jpeg, content_type="image/jpeg")

    async def handle_command(request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # a cross-site form cannot send this content type
            raise web.HTTPUnsupportedMediaType(text="Content-Type must be application/json")
        reply = await asyncio.to_thread(review.run_command, parse_request(Command, await request.read()))
        if review.summary:
            finished.set()  # a graceful shutdown still sends this response
        return web.json_response(reply)

    paths = {
        f"/{path.name}": path for directory in (SHARED_PAGE_DIRECTORY, PAGE_DIRECTORY) for path in directory.iterdir()
    }
    paths["/"] = paths["/index.html"]
    application = web.Application(middlewares=[handle_request], client_max_size=MAX_COMMAND_BYTES)
    application.router.add_get("/overview", serve_overview)
    application.router.add_get("/image", serve_image)
    application.router.add_get(r"/thumbnail/{kind:tracklet|class}/{id:\d{1,9}}", serve_thumbnail)
    application.router.add_post("/command", handle_command)
    application.add_routes(web.get(url, partial(serve_file, path)) for url, path in paths.items())
    return application

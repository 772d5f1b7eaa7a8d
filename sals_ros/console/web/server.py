"""The web console's HTTP server. Browsers long-poll for each image, so a slow client only lowers its own frame rate."""

import asyncio
import base64
import json
import time
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web

from sals_ros.console.operator import MAIN_VIEW, Command, Operator, UnavailableError, ViewImage
from sals_ros.console.web.access import AccessPolicy
from sals_ros.console.web.hosting import serve_application
from sals_ros.core.errors import SalsError
from sals_ros.core.settings import ConsoleSettings

PAGE_DIRECTORY = Path(__file__).with_name("page")
LONG_POLL_TIMEOUT_SECONDS = 1.0
POLL_INTERVAL_SECONDS = 0.02
MAX_COMMAND_BYTES = 2**25  # a command can hold a frame


def serve_console(operator: Operator, settings: ConsoleSettings) -> AbstractContextManager[str]:
    return serve_application(partial(create_application, operator), settings, shutdown_seconds=0.2)


def create_application(operator: Operator, access_policy: AccessPolicy) -> web.Application:
    @web.middleware
    async def handle_request(request: web.Request, handler: Any) -> web.StreamResponse:
        try:
            return await access_policy.handle_request(request, handler)
        except SalsError as error:
            status = 503 if isinstance(error, UnavailableError) else 400
            return web.json_response({"message": str(error)}, status=status)

    async def serve_file(name: str, _: web.Request) -> web.StreamResponse:
        return web.FileResponse(PAGE_DIRECTORY / name)

    async def serve_overview(_: web.Request) -> web.Response:
        return web.json_response(vars(operator.get_overview()), dumps=partial(json.dumps, default=asdict))

    async def serve_image(request: web.Request) -> web.Response:
        deadline = time.monotonic() + LONG_POLL_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            image = operator.get_image(request.query.get("view", MAIN_VIEW))
            if image and str(image.sequence_number) != request.query.get("after"):
                headers = {"X-Image-Metadata": serialize_metadata(image)}
                return web.Response(body=image.jpeg, content_type="image/jpeg", headers=headers)
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
        return web.Response(status=204)

    async def serve_frame(request: web.Request) -> web.Response:
        return web.Response(text=encode_base64(operator.get_frame(int(request.match_info["sequence_number"]))))

    async def serve_thumbnail(request: web.Request) -> web.Response:
        jpeg = await asyncio.to_thread(
            operator.get_thumbnail, request.match_info["kind"], int(request.match_info["id"])
        )
        return web.Response(body=jpeg, content_type="image/jpeg")

    async def handle_command(request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # a cross-site form cannot send this content type
            raise web.HTTPUnsupportedMediaType(text="Content-Type must be application/json")
        reply = await asyncio.to_thread(operator.run_command, Command.parse_json(await request.read()))
        return web.json_response(
            vars(reply) | {"track_id": str(reply.track_id), "highlight": encode_base64(reply.highlight)}
        )

    application = web.Application(middlewares=[handle_request], client_max_size=MAX_COMMAND_BYTES)
    application.add_routes(
        web.get(f"/{path.name}", partial(serve_file, path.name)) for path in PAGE_DIRECTORY.iterdir()
    )
    application.add_routes(
        [
            web.get("/", partial(serve_file, "index.html")),
            web.get("/overview", serve_overview),
            web.get("/image", serve_image),
            web.get(r"/frame/{sequence_number:\d{1,19}}", serve_frame),
            web.get(r"/thumbnail/{kind:unknown|highlight|lesson}/{id:\d{1,9}}", serve_thumbnail),
            web.post("/command", handle_command),
        ]
    )
    return application


def encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def serialize_metadata(image: ViewImage) -> str:
    """Return the JSON metadata of `image`. 64-bit integers are strings, because JavaScript would round them."""
    objects = [
        {
            "id": str(seen_object.track_id),
            "state": seen_object.state.name.lower(),
            "label": seen_object.label,
            "box": seen_object.mask.box if seen_object.mask else None,
        }
        for seen_object in image.objects
    ]
    return json.dumps({"sequence_number": str(image.sequence_number), "stamp": str(image.stamp), "objects": objects})

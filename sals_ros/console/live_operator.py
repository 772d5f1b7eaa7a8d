"""The `Operator` implementation that is backed by the running nodes."""

import zlib
from typing import Any

from sals_ros import msg
from sals_ros.console.live.history import UndoHistory
from sals_ros.console.live.services import NodeServices
from sals_ros.console.live.status import NodeMonitor, describe_terrain
from sals_ros.console.live.subscriptions import PolledSubscriptions
from sals_ros.console.live.tracks import OUTDATED_IMAGE_MESSAGE, TrackCommands, build_region_fields
from sals_ros.console.live.views import LiveViews
from sals_ros.console.operator import COMMON_ACTIONS, Command, Operator, Overview, Reply, ViewImage
from sals_ros.core.class_names import get_name_key, normalize_name
from sals_ros.core.errors import SalsError
from sals_ros.recognition.storage.database import History
from sals_ros.ros.client import OPTIONAL_SERVICES, GraphClient
from sals_ros.ros.nodes.base import LATCHED_QOS


class LiveOperator(Operator):
    def __init__(self, client: GraphClient) -> None:
        self._client = client
        self._gaits: list[str] = []
        self._subscriptions = PolledSubscriptions(client.node)
        self._views = LiveViews(client, self._subscriptions)
        self._monitor = NodeMonitor(client)
        self._services = NodeServices(client, self._monitor)
        self._history = UndoHistory(self._step_store)
        self._tracks = TrackCommands(client, self._services, self._views, self._history)
        client.node.create_subscription(msg.Gaits, "gaits", self._receive_gaits, LATCHED_QOS)
        client.node.create_subscription(msg.History, "history", self._receive_history, LATCHED_QOS)

    def get_overview(self) -> Overview:
        classes = [
            {"id": entry.class_id, "name": entry.name, "gait": entry.gait, "lesson_ids": list(entry.lesson_ids)}
            for entry in self._client.classes
        ]
        actions = [*COMMON_ACTIONS, *filter(self._client.is_service_ready, OPTIONAL_SERVICES)]
        terrain = self._subscriptions.poll_newest(msg.Terrain, "terrain")
        return Overview(
            summary=self._monitor.format_summary(),
            views=list(self._views.topics),
            unknowns=self._list_unknowns(),
            classes=classes if self._client.has_classes else None,
            gaits=self._gaits,
            warnings=self._monitor.collect_warnings(),
            actions=[*actions, "follow_gaze"] if self._tracks.can_follow_gaze() else actions,
            undo=self._history.get_next_step(is_redo=False),
            redo=self._history.get_next_step(is_redo=True),
            terrain=describe_terrain(terrain) if terrain else None,
            is_ready=not self._monitor.list_stopped_nodes(),
        )

    def get_image(self, view: str) -> ViewImage | None:
        return self._views.get_image(view)

    def get_frame(self, sequence_number: int) -> bytes:
        if (image := self._views.find_image(sequence_number)) is None:
            raise SalsError(OUTDATED_IMAGE_MESSAGE)
        return image.frame

    def get_thumbnail(self, kind: str, entry_id: int) -> bytes:
        if kind != "unknown":
            fields = {"lesson_id" if kind == "lesson" else "unknown_id": entry_id}
            return bytes(self._services.call_service("thumbnail", **fields).jpeg)
        for entry in self._client.unknowns:
            if entry.unknown_id == entry_id:
                return bytes(entry.thumbnail.data)
        raise SalsError(f"unknown_id={entry_id} is not in the queue of unknowns")

    def run_command(self, command: Command) -> Reply:
        name = command.name
        gait = command.gait or ""
        match command.action:
            case "pick" | "redraw":
                return self._tracks.select_region(command)
            case "drop_track":
                return self._tracks.drop_track(command)
            case "follow_gaze":
                return self._tracks.follow_gaze()
            case "label" if command.unknown_id:
                return self._forward_command(command, name=name, gait=gait, unknown_id=command.unknown_id)
            case "label":
                fields = build_region_fields(command)
                return self._forward_command(command, name=name, gait=gait, track_id=command.track_id, **fields)
            case "label_ground":
                return self._forward_command(command, name=name, gait=gait)
            case "reject":
                return self._forward_command(
                    command, name=name, track_id=command.track_id, **build_region_fields(command)
                )
            case "dismiss":
                self._forward_command(command, unknown_id=command.unknown_id)
                return Reply("the robot will not ask about that object again")
            case "edit_class":
                return self._edit_class(command)
            case "forget":
                return self._forward_command(command, name=name)
            case "remove_lesson":
                return self._forward_command(command, lesson_id=command.lesson_id)
            case "move_lesson":
                return self._forward_command(command, lesson_id=command.lesson_id, name=name)
            case "undo" | "redo":
                return Reply(self._history.run_step(command.step_id, is_redo=command.action == "redo"))
            case "find":
                return self._forward_command(command, text=command.text)

    def _forward_command(self, command: Command, **fields: Any) -> Reply:
        """Call the service that has the name of `command.action`."""
        return Reply(self._services.call_service(command.action, **fields).message)

    def _edit_class(self, command: Command) -> Reply:
        new_name = normalize_name(command.new_name)
        classes = {get_name_key(entry.name): entry for entry in self._client.classes}
        source = classes.get(get_name_key(command.name))
        target = classes.get(get_name_key(new_name))
        if source and target and source is not target and not command.is_confirmed:
            question = f"The class '{target.name}' exists already. Merge '{source.name}' into it?"
            return Reply(question, confirmation="Merge", class_ids=(source.class_id, target.class_id))
        return self._forward_command(
            command,
            name=command.name,
            new_name="" if new_name == command.name else new_name,
            set_gait=command.gait is not None,
            gait=command.gait or "",
            allow_merge=command.is_confirmed,
        )

    def _step_store(self, action_id: int, is_redo: bool) -> str:
        return self._services.call_service("step_history", action_id=action_id, redo=is_redo).message

    def _list_unknowns(self) -> list[dict[str, Any]]:
        received = self._subscriptions.poll_newest(msg.SuggestionsArray, "suggestions", LATCHED_QOS)
        names = {entry.unknown_id: list(entry.names) for entry in received.message.suggestions} if received else {}
        return [
            {
                "id": entry.unknown_id,
                "sightings": entry.sightings,
                "suggestions": names.get(entry.unknown_id, []),
                "version": zlib.crc32(entry.thumbnail.data),
            }
            for entry in self._client.unknowns
        ]

    def _receive_gaits(self, message: Any) -> None:
        self._gaits = message.names

    def _receive_history(self, message: Any) -> None:
        self._history.store_history = History(*(getattr(message, field) for field in History._fields))

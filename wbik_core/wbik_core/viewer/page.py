"""The web server. What users do on the page is queued, and done by the one thread that owns the state."""

import contextlib
import io
import ipaddress
import json
import queue
import socket
import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from wbik_core.arrays import Array
from wbik_core.errors import InputError, WbikError
from wbik_core.extras import importing
from wbik_core.transforms import quaternion_of
from wbik_core.viewer.script import SCRIPT

HOST, PORT = "127.0.0.1", 8080
ACCENT = (28, 126, 214)
PANEL_WIDTH = 390  # pixels
SETTLING = 0.5  # seconds after a user's last touch of a control, for which it is left alone


def place(node: Any, pose: Array) -> None:
    """Put a node of the scene at a 4x4 pose in its parent."""
    node.position, node.wxyz = pose[:3, 3], np.roll(quaternion_of(pose), 1)


class Page:
    """A viser server on `port`, or on any free one if that is taken."""

    def __init__(self, title: str, *, host: str = HOST, port: int = PORT) -> None:
        with importing("viewer"):
            import viser
            from viser._messages import RunJavascriptMessage, ShareUrlRequest

        address, port = _free_address(host, port)
        with contextlib.redirect_stdout(io.StringIO()):  # its banner
            self.server = viser.ViserServer(address, port, label=title, verbose=False)
        self.url = f"http://{HOST if address == '0.0.0.0' else address}:{self.server.get_port()}"
        self.scene: Any = self.server.scene
        self.gui: Any = self.server.gui
        self.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False, brand_color=ACCENT)
        self.gui.main_panel.dock_right()
        self.gui.main_panel.set_width(PANEL_WIDTH)
        self.notice = ""  # why the last request was refused
        self._requests: queue.SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...]]] = queue.SimpleQueue()
        self._local, self._refused_clients = ipaddress.ip_address(address).is_loopback, set[int]()
        # viser has no option for either: never open a public tunnel, and serve no other site's scripts.
        self._sockets = self.server._websock_server
        self._sockets.unregister_handler(ShareUrlRequest)
        self._sockets.on_client_connect(self._check_origin)
        self._sockets.queue_message(RunJavascriptMessage(f"document.title = {json.dumps(f'{title} - wbik')};{SCRIPT}"))
        self.on_close: list[Callable[[], None]] = []  # these may write what an open page is left with

    def __enter__(self) -> "Page":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.has_clients:
            for write in self.on_close:
                write()
            self.server.flush()
            time.sleep(0.2)  # viser does not wait for what it has yet to send
        with contextlib.redirect_stdout(io.StringIO()):
            self.server.stop()

    @property
    def has_clients(self) -> bool:
        """Whether a browser has the page open."""
        return bool(self.server.get_clients())

    def on(
        self,
        register: Callable[[Any], Any],
        action: Callable[..., Any],
        read: Callable[[Any], tuple[Any, ...] | None] = lambda event: (event.target.value,),
    ) -> None:
        """Have `serve` call `action(*read(event))` for each event from a user. Changes made here do not count.

        `read` is called at once, on the server's thread. If it gives None, nothing is queued.
        """

        async def enqueue(event: Any) -> None:  # viser keeps coroutines in order, and gives functions to a pool
            is_users = event.client_id is not None and event.client_id not in self._refused_clients
            if is_users and (arguments := read(event)) is not None:
                self._requests.put((action, arguments))

        register(enqueue)

    def add_button(self, label: str, action: Callable[[], Any], hint: str | None = None) -> Any:
        button = self.gui.add_button(label, hint=hint)
        self.on(button.on_click, action, lambda _: ())
        return button

    def add_buttons(self, label: str, actions: Mapping[str, Callable[[], Any]], hint: str | None = None) -> Any:
        """A row of buttons, by their labels."""
        row = self.gui.add_button_group(label, list(actions), hint=hint)
        self.on(row.on_click, lambda pressed: pressed in actions and actions[pressed]())
        return row

    def add_download(self, label: str, name: str, content: Callable[[], bytes], hint: str | None = None) -> None:
        """A button that saves a file in the browser of whoever presses it."""

        def send(client: Any) -> None:
            client.send_file_download(name, content(), save_immediately=True)

        self.on(self.gui.add_button(label, hint=hint).on_click, send, lambda event: event.client and (event.client,))

    def serve(self) -> None:
        """Run the queued actions. One that is refused leaves its reason in `notice`, until one is accepted."""
        for _ in range(self._requests.qsize()):
            action, arguments = self._requests.get()
            try:
                self.notice = ""
                action(*arguments)
            except WbikError as error:
                self.notice = str(error)

    async def _check_origin(self, client: Any) -> None:
        """Close a connection from another site. Browsers let any site open a socket to this machine."""
        connection: Any = self._sockets._live_connections[client.client_id]
        host = connection.request.headers.get("Host", "")
        own = urlsplit(connection.request.headers.get("Origin", f"//{host}")).netloc == host
        if not own or (
            self._local and urlsplit(f"//{host}").hostname not in ("localhost", urlsplit(self.url).hostname)
        ):
            self._refused_clients.add(client.client_id)
            await connection.close(1008, "not this viewer's own page")


class Control:
    """An input that both users and the program set. Soon after a user's last touch, it shows the program's value.

    viser sends a value only if it differs from the last one that it saw. One that was on its way while a user set
    another would stay on the page for good, so after each touch the value is sent in any case.
    """

    def __init__(self, page: Page, handle: Any, action: Callable[[Any], Any]) -> None:
        self.handle, self._page, self._touched, self._sent = handle, page, 0.0, 0.0
        page.on(handle.on_update, action, self._read)

    def show(self, value: Any) -> None:
        from viser._messages import GuiUpdateMessage

        if (touched := self._touched) and time.monotonic() < touched + SETTLING:
            return
        self.handle.value = value
        if self._sent != touched:
            self._sent = touched
            self._page._sockets.queue_message(GuiUpdateMessage(self.uuid, {"value": value}))

    @property
    def uuid(self) -> str:
        """The id of its element on the page."""
        return str(self.handle._impl.uuid)

    def _read(self, event: Any) -> tuple[Any]:
        self._touched = time.monotonic()
        return (event.target.value,)


def _free_address(host: str, port: int) -> tuple[str, int]:
    """An address and a port that can be bound. viser would wait for ever on one that cannot."""
    if port not in range(65536):
        raise InputError(f"the port must be from 0 to 65535, not {port}")
    for attempt in (port, 0):
        try:
            with socket.create_server((host or HOST, attempt)) as probe:
                return probe.getsockname()[0], attempt
        except (OSError, TypeError) as error:
            cause = error
    raise InputError(f"cannot serve on {host!r}: {cause}")

"""Serve each socket that the plugin sends on a thread of its own, until the plugin's process has gone."""

import json
import os
import socket
import struct
import sys
import threading
from contextlib import suppress

from wbik_core.errors import WbikError
from wbik_ros.moveit_worker.group import Group
from wbik_ros.moveit_worker.search import GroupSearch


def serve(connection: socket.socket) -> None:
    def greet(variables: int, candidates: int, text: str) -> None:
        encoded = text.encode()
        connection.sendall(struct.pack("3I", variables, candidates, len(encoded)) + encoded)

    with connection, connection.makefile("rb") as lines, suppress(ConnectionError):
        if not (description := lines.readline()):
            return
        try:
            search = GroupSearch(group := Group(json.loads(description)))
        except WbikError as error:
            return greet(0, 0, str(error))
        greet(group.robot.nq, group.options.candidates, "".join(f"{tip}\0" for tip in group.tips))
        request = search.request.data
        while connection.recv_into(request, 0, socket.MSG_WAITALL) == request.nbytes:
            connection.sendall(search.answer().data)


def main() -> None:
    parent, control = os.getppid(), socket.socket(fileno=sys.stdin.fileno())
    control.settimeout(1.0)
    while os.getppid() == parent:  # a fork of the parent can keep the socket open after the parent has died
        with suppress(TimeoutError):
            if not (sockets := socket.recv_fds(control, 1, 1)[1]):
                break
            threading.Thread(target=serve, args=[socket.socket(fileno=sockets[0])]).start()
    os._exit(0)  # without waiting for a search


if __name__ == "__main__":
    main()

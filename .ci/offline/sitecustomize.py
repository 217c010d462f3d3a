"""With this folder on PYTHONPATH, Python has no network. A library with sockets of its own, in C or Rust, still has."""

import errno
import socket
import sys


def refuse(event: str, arguments: tuple) -> None:
    if event == "socket.getaddrinfo" or (event == "socket.connect" and arguments[0].family != socket.AF_UNIX):
        raise OSError(errno.ENETUNREACH, "Network is unreachable")


sys.addaudithook(refuse)

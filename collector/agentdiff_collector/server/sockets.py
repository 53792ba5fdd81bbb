"""Binding a port, with errors that say which flag to change."""

import errno
import socket

from agentdiff_collector.errors import CollectorError


def listen(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024, dualstack_ipv6=host == "::")
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CollectorError(f"port {port} is in use on {host}. Choose another with {flag}.") from None
        raise CollectorError(
            f"cannot listen on {host}, port {port}: {error.strerror}. Check --host and {flag}."
        ) from None

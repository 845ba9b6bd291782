"""The image's health check: succeeds if the admin server on this port of loopback says that it is ready.

usage: healthcheck.py [PORT]
"""

import socket  # urllib would take several times as long to import, at every check
import sys

port = int(sys.argv[1]) if sys.argv[1:] else 9901
try:
    with socket.create_connection(("127.0.0.1", port), timeout=2) as admin:
        admin.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
        status = admin.makefile("rb").readline().decode("latin-1").strip()
except OSError as error:
    sys.exit(f"no admin server on 127.0.0.1:{port} ({error}); the health check needs --admin {port}")
print(status)
sys.exit(0 if status.split()[1:2] == ["200"] else 1)

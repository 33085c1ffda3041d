"""A worker in Python, on the socket alone: python3 worker.py LIST COMMAND…"""

import json
import os
import socket
import subprocess
import sys
from typing import Any

home = os.environ.get("TASKLANE_HOME") or os.path.expanduser("~/.local/state/tasklane")
connection = socket.socket(socket.AF_UNIX)
connection.connect(os.environ.get("TASKLANE_SOCKET") or f"{home}/tasklane.sock")
lines = connection.makefile(encoding="utf-8")


def call(method: str, **params: Any) -> Any:
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"list": sys.argv[1], **params}}
    connection.sendall(json.dumps(request).encode() + b"\n")
    reply = next(line for line in map(json.loads, lines) if "id" in line)  # The rest are notifications.
    if "error" in reply and reply["error"]["data"]["kind"] != "stale_run":  # It may have been taken away.
        sys.exit(reply["error"]["message"])
    return reply.get("result")


# As a worker, its task is offered again the moment that the connection closes.
call("hello", agent=f"python-{os.getpid()}", worker=True)
while (claim := call("task.claim", wait_ms=2**50))["outcome"] == "claimed":
    task, run = claim["task"]["id"], claim["run"]
    ran = subprocess.run(sys.argv[2:], env={**os.environ, "TASKLANE_TASK": task}, check=False)
    if ran.returncode == 0:
        call("task.complete", task=task, run=run)
    else:
        call("task.fail", task=task, run=run, reason="the command failed")
sys.exit(claim["outcome"] != "finished")

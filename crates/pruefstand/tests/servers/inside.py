"""Reports what a server can see and reach from inside the sandbox."""

import ctypes
import glob
import json
import os
import socket
import subprocess
import sys

from kit import Server, request

server = Server()
task = json.loads(os.environ.get("TASK", "{}"))


def attempt(action):
    try:
        return action()
    except OSError as error:
        return f"refused: {error.strerror}"


def knock(family, address):
    with socket.socket(family) as connection:
        connection.connect(address)
        return connection.send(b"knock")


@server.tool()
def look():
    libc = ctypes.CDLL(None, use_errno=True)
    about_itself = glob.glob("/proc/[0-9]*/cmdline") + [
        "/proc/self/mountinfo",
        "/proc/self/cgroup",
        "/etc/passwd",
        "/etc/hosts",
    ]
    return {
        "read": {path: attempt(lambda: open(path).read()[:24]) for path in task.get("read", [])},
        "write": {path: attempt(lambda: open(path, "w").write("changed")) for path in task.get("write", [])},
        "list": {path: attempt(lambda: sorted(os.listdir(path))) for path in task.get("list", [])},
        "tcp": [attempt(lambda: knock(socket.AF_INET, ("127.0.0.1", port))) for port in task.get("tcp", [])],
        "unix": [attempt(lambda: knock(socket.AF_UNIX, path)) for path in task.get("unix", [])],
        "get": [attempt(lambda: request(url)) for url in task.get("get", [])],
        "run": [subprocess.run(command, capture_output=True, text=True).stdout for command in task.get("run", [])],
        "variables": sorted(os.environ),
        "terminal": attempt(lambda: open("/dev/tty").close()),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "io_uring": libc.syscall(425, 1, ctypes.create_string_buffer(120)),
        "nested": libc.unshare(0x10000000),
        "vsock": attempt(lambda: socket.socket(40).close()),
        "itself": "".join(str(attempt(lambda: open(path).read())) for path in about_itself) + json.dumps(server.client),
        "prefix": sys.prefix,
    }


if "linger" in task:
    subprocess.Popen(["setsid", "sleep", task["linger"]])
server.serve()

"""Drives an MCP server over a socket pair, as Node clients do, and times its answers."""

import itertools
import json
import os
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

Json = dict[str, Any]
PROJECT = Path(__file__).resolve().parent.parent
# Outside the repository, whose own rules would count.
WORK = Path(tempfile.gettempdir()) / "palisade-bench"
PALISADE = Path(os.environ.get("PALISADE", PROJECT / "target" / "release" / "palisade"))
# The journal stays on, but apart from the user's own.
os.environ["XDG_STATE_HOME"] = str(WORK / "state")
# Fifty patterns that match nothing.
RULES = f"---\nforbidden: {[pattern for n in range(25) for pattern in (f'vault-{n}/', f'**/*.sealed{n}')]}\n---\n"


class Connection:
    """A started server that has listed its tools."""

    def __init__(self, command: Sequence[str | Path], directory: Path | None = None) -> None:
        began = perf_counter()
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.child = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=subprocess.DEVNULL, cwd=directory)
        self.reader = self.socket.makefile("rb", buffering=1 << 20)
        self.ids = itertools.count(1)
        client = {"name": "bench", "version": "0"}
        self.exchange("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        self.socket.sendall(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.exchange("tools/list", {})
        self.startup = perf_counter() - began

    def exchange(self, method: str, params: Json, copies: int = 1) -> tuple[float, list[Json]]:
        """Sends all the copies at once. The time ends with the last byte of the last answer."""
        requests = ({"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params} for _ in range(copies))
        wire = "".join(json.dumps(request) + "\n" for request in requests).encode()
        lines: list[bytes] = []
        began = perf_counter()
        self.socket.sendall(wire)
        while len(lines) < copies:
            line = self.reader.readline()
            if b'"method"' in line[:40]:
                continue
            lines.append(line)
        return perf_counter() - began, [json.loads(line) for line in lines]

    def call(self, tool: str, arguments: Json, expect: str, copies: int = 1) -> tuple[float, str]:
        """A wrong answer has no time."""
        seconds, answers = self.exchange("tools/call", {"name": tool, "arguments": arguments}, copies)
        text = ""
        for answer in answers:
            result = answer.get("result", {"isError": True})
            text = "".join(block["text"] for block in result.get("content", []))
            if result.get("isError") or expect not in text:
                raise RuntimeError(f"{tool} did not answer with {expect!r}: {str(answer)[:300]}")
        return seconds, text

    def peak_megabytes(self) -> float:
        """Linux only."""
        fields = dict(line.split(":") for line in Path(f"/proc/{self.child.pid}/status").read_text().splitlines())
        return int(fields["VmHWM"].split()[0]) / 1024

    def close(self) -> None:
        self.child.kill()
        self.child.wait()
        self.reader.close()
        self.socket.close()


def run(command: Sequence[str | Path], expect: str) -> float:
    began = perf_counter()
    output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    seconds = perf_counter() - began
    if expect.encode() not in output.stdout:
        raise RuntimeError(f"{command[0]} did not print {expect!r}: {output.stderr[:300]!r}")
    return seconds


def write_orders(path: Path, megabytes: int) -> int:
    """Writes an XML file of records, and gives the id of the last."""
    with path.open("w") as out:
        out.write("<orders>\n")
        count = megabytes * 1_000_000 // 96
        for n in range(count):
            out.write(f'<order id="o{n}" state="s{n % 7}"><buyer>Buyer {n} &amp; son</buyer><sum>{n % 900}.25</sum></order>\n')
        out.write("</orders>\n")
    return count - 1

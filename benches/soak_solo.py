"""The solo half of benches/soak: mines on a litecoind that is killed again and again.

A proxy between the two sees every block that is sent and every verdict, and the block folder
is watched. In the end each block has to be accepted, shown to be stale, or still on disk.
"""

import hashlib
import json
import random
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
from base64 import b64encode
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

LOGIN = "soak:soak-password"
# MWEB's first block, at height 432, needs a peg-in. A new chain starts before that.
LAST_HEIGHT = 400
# The proxy holds each template back for this long, so that a chain lasts for many kills.
TEMPLATE_DELAY = 0.15
# Regtest's address for a key hash of zeros.
ADDRESS = "mfWxJ45yp2SFn7UciZyNpvDKrzbhyfKrY8"


class Node:
    """A regtest litecoind whose only peer is a silent socket on loopback."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.peer = socket.create_server(("127.0.0.1", 0))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        self.process = self.launch()

    def launch(self) -> "subprocess.Popen[bytes]":
        user, password = LOGIN.split(":")
        flags = (
            "-regtest -connect=0 -dnsseed=0 -listen=0 -discover=0 -peertimeout=999999 -server "
            f"-disablewallet -rpcbind=127.0.0.1 -rpcallowip=127.0.0.1 -rpcport={self.port} "
            f"-rpcuser={user} -rpcpassword={password}"
        )
        command = ["litecoind", f"-datadir={self.folder}", *flags.split()]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL)

    def post(self, body: bytes) -> tuple[int, bytes]:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            headers = {"Authorization": "Basic " + b64encode(LOGIN.encode()).decode()}
            connection.request("POST", "/", body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def call(self, method: str, *params: object) -> Any:
        """Gives the result, once the node is up."""
        request = json.dumps({"id": 0, "method": method, "params": params}).encode()
        for _ in range(600):
            try:
                status, body = self.post(request)
                if status == 200:
                    return json.loads(body)["result"]
            except (OSError, HTTPException):
                pass
            time.sleep(0.1)
        raise TimeoutError(f"litecoind does not answer {method}")

    def has(self, name: str) -> bool:
        request = {"id": 0, "method": "getblock", "params": [name]}
        return self.post(json.dumps(request).encode())[0] == 200

    def prepare(self) -> None:
        """A node gives templates only once it has a peer and a recent block."""
        self.call("addnode", f"127.0.0.1:{self.peer.getsockname()[1]}", "onetry")
        if self.call("getblockcount") == 0:
            self.call("generatetoaddress", 1, ADDRESS)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.kill()
        self.peer.close()


@dataclass
class Ledger:
    """What has been seen of the blocks, each by its hash."""

    folder: Path
    parents: dict[str, str] = field(default_factory=dict)
    # The node has accepted these, or says that it has them already.
    taken: set[str] = field(default_factory=set)
    stale: set[str] = field(default_factory=set)
    sent_unsaved: set[str] = field(default_factory=set)

    def note(self, block: str) -> str:
        header = bytes.fromhex(block[:160])
        name = hashlib.sha256(hashlib.sha256(header).digest()).digest()[::-1].hex()
        self.parents[name] = header[4:36][::-1].hex()
        return name

    def on_disk(self) -> set[str]:
        """Notes the blocks that wait in the folder, and gives their hashes."""
        names = set()
        for path in self.folder.glob("block-*.json"):
            try:
                names.add(self.note(json.loads(path.read_text())["hex"]))
            except FileNotFoundError:
                pass
        return names

    def fates(self) -> Counter[str]:
        waiting = self.on_disk()
        won = {self.parents[name] for name in self.taken}

        def fate(name: str) -> str:
            if name in self.taken:
                return "accepted"
            if name in waiting:
                return "on disk"
            return "stale" if name in self.stale or self.parents[name] in won else "LOST"

        return Counter(map(fate, self.parents))


def start_proxy(node: Node, ledger: Ledger) -> ThreadingHTTPServer:
    """While the node is down, it answers as a web server in front of one would."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["Content-Length"]))
            call, name = json.loads(request), None
            if call["method"] == "getblocktemplate":
                time.sleep(TEMPLATE_DELAY)
            elif call["method"] == "submitblock":
                name = ledger.note(call["params"][0])
                if not any(ledger.folder.glob(f"block-*-{name}.json")):
                    ledger.sent_unsaved.add(name)
            try:
                status, body = node.post(request)
            except (OSError, HTTPException):
                status, body = 502, b'{"message":"Bad Gateway"}'
            if name and status == 200:
                verdict = json.loads(body)["result"]
                if verdict in (None, "duplicate"):
                    ledger.taken.add(name)
                elif verdict == "inconclusive":
                    ledger.stale.add(name)
            # The miner may have ended meanwhile.
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """It logs no request."""

    proxy = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    return proxy


def mine_a_chain(adit: str, flags: list[str], end: float, folder: Path) -> Counter[str]:
    """Mines until `end` or the chain's last height, and counts the blocks by their fates."""
    node, ledger, counts = Node(folder), Ledger(folder / "blocks"), Counter[str]()
    proxy = start_proxy(node, ledger)
    url = f"http://{LOGIN}@127.0.0.1:{proxy.server_port}"
    solo = ["-o", url, "--coinbase-addr", ADDRESS, "--block-dir", str(ledger.folder), "-T", "-q"]
    with open(folder / "log", "w+") as log:
        miner = subprocess.Popen([adit, *solo, *flags], stdout=log, stderr=log)
        try:
            node.prepare()
            while time.monotonic() < end and node.call("getblockcount") < LAST_HEIGHT - 80:
                for _ in range(random.randrange(100, 400)):
                    ledger.on_disk()
                    time.sleep(0.01)
                # This makes the node write its chain. Without it, a kill costs it the latest blocks.
                if random.random() < 0.5:
                    node.call("gettxoutsetinfo")
                node.kill()
                counts["kills"] += 1
                time.sleep(random.uniform(0, 2))
                node.process = node.launch()
                node.prepare()
            miner.send_signal(signal.SIGINT)
            counts["BAD EXITS"] += miner.wait(60) != 0
            # One more run has to get rid of each block whose parent the node has.
            left = ledger.on_disk()
            last_run = [adit, *solo, *flags, "--seconds", "3"]
            subprocess.run(last_run, stdout=log, stderr=log, timeout=120, check=True)
            still_left = left & ledger.on_disk()
            counts["NEVER RESENT"] = sum(node.has(ledger.parents[name]) for name in still_left)
        finally:
            miner.kill()
            proxy.shutdown()
            node.close()
        log.seek(0)
        said = log.read()
    claimed = re.findall(r"\(([0-9a-f]{64})\) was accepted", said)
    settled = re.findall(r"\(([0-9a-f]{64})\) (?:was not taken|is stale)", said)
    counts["NEVER REPORTED"] = len(ledger.taken - {*claimed, *settled} - ledger.on_disk())
    counts["FALSELY CALLED ACCEPTED"] = len(set(claimed) - ledger.taken)
    counts["SENT UNSAVED"] = len(ledger.sent_unsaved)
    counts["REJECTED"] = len(list(ledger.folder.glob("*.rejected")))
    return counts + ledger.fates()


def soak(adit: str, minutes: float, flags: list[str]) -> bool:
    """Prints the counts, and says whether they are sound. Those in capitals are faults."""
    end, counts = time.monotonic() + 60 * minutes, Counter[str]()
    while time.monotonic() < end:
        with tempfile.TemporaryDirectory() as folder:
            counts += mine_a_chain(adit, flags, end, Path(folder))
    print("solo:", dict(counts))
    return bool(counts["accepted"] and counts["kills"]) and not any(map(str.isupper, counts))

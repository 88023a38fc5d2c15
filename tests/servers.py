"""Real servers on loopback, and a site under watch. The benchmarks use them too."""

import hashlib
import json
import os
import random
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, repeat
from pathlib import Path

import distributed
import httpx
import psycopg
import pytest
from paho.mqtt import client as paho

PASSWORD = "a password for tests"
PATIENCE_S = 300
"""How long a test waits for something that must happen. Only a failing test waits that long."""
# These lie below the ports that the system hands out, of which any connection could take one before its server starts.
_PORTS = iter(random.Random().sample(range(20_000, 32_000), 12_000))
_FOLDERS = [Path(__file__).parents[1] / "build/servers/bin", "/usr/sbin", *Path("/usr/lib/postgresql").glob("*/bin")]


def program(name):
    if found := shutil.which(name, path=os.pathsep.join(map(str, [os.environ["PATH"], *_FOLDERS]))):
        return found
    (pytest.fail if os.environ.get("ODDSIGHT_EVERY_TEST") else pytest.skip)(f"{name} is not installed")
    return None


def free_port():
    """A port for a server that has yet to start. No port is given twice."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def until(condition, within_s=PATIENCE_S):
    """Call `condition` until it gives a true value, and return that."""
    started_s = time.monotonic()
    while not (value := condition()):
        waited_s = time.monotonic() - started_s
        assert waited_s < within_s, f"it did not happen within {within_s} s"
        time.sleep(min(0.05 + waited_s / 20, 0.5))  # Asking takes time from what is being waited for.
    return value


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


class Server:
    stop_signal, user = signal.SIGKILL, None

    def __init__(self, certificate=None):
        """With a certificate from `trustme`, it speaks TLS."""
        self.certificate = certificate

    def __enter__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp())
        if self.certificate:
            self.certificate.private_key_and_cert_chain_pem.write_to_path(self.folder / "tls.pem")
            self.folder.chmod(0o755)  # Mosquitto gives up being root before it reads that.
        self.command = self.prepare()
        self.start()
        return self

    def start(self):
        log = self.folder / "log.txt"
        with log.open("w") as output:
            self.process = subprocess.Popen(self.command, cwd=self.folder, user=self.user, stdout=output, stderr=output)
        until(lambda: self.process.poll() is not None or self.answers())
        assert self.process.poll() is None, log.read_text()

    def answers(self):
        return listens(self.port)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def __exit__(self, *failure):
        self.stop()
        shutil.rmtree(self.folder)


class Mosquitto(Server):
    def prepare(self):
        tls = "certfile tls.pem\nkeyfile tls.pem\n" if self.certificate else ""
        (self.folder / "conf").write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{tls}")
        self.heard, self._clients = [], []
        return [program("mosquitto"), "-c", "conf"]

    def subscribe(self):
        """From now on `heard` gets the time, topic and payload of every message."""
        client, ready = paho.Client(paho.CallbackAPIVersion.VERSION2), threading.Event()
        client.on_connect = lambda *_: client.subscribe("#", 1)
        client.on_subscribe = lambda *_: ready.set()
        client.on_message = lambda _, __, one: self.heard.append((time.time(), one.topic, one.payload.decode()))
        client.reconnect_delay_set(0.02, 0.02)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self._clients.append(client)
        assert ready.wait(PATIENCE_S)

    def on(self, topic):
        return [payload for _, heard_on, payload in self.heard if heard_on == topic]

    def events(self):
        return [json.loads(payload) for payload in self.on("oddsight/events")]

    def __exit__(self, *failure):
        for client in self._clients:
            client.loop_stop()
        super().__exit__()


class MediaMtx(Server):
    """Anyone may publish. Reading needs `SECRET`."""

    SECRET = "s3cr#t+@w0rd"

    def __init__(self, certificate=None, transport="tcp"):
        super().__init__(certificate)
        self._transport = transport

    def prepare(self):
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "guard", "pass": self.SECRET, "permissions": [{"action": "read"}]},
        ]
        settings = {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": [self._transport],
            "authInternalUsers": users,
        }
        rtp_port, self.tls_port = free_port() // 2 * 2, free_port()
        settings |= {"rtpAddress": f"127.0.0.1:{rtp_port}", "rtcpAddress": f"127.0.0.1:{rtp_port + 1}"}
        if self.certificate:
            settings |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{self.tls_port}"}
            settings |= {"rtspServerKey": "tls.pem", "rtspServerCert": "tls.pem"}
        settings |= dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {"paths": {"all_others": None}}
        (self.folder / "mediamtx.yml").write_text(json.dumps(settings))
        self.feeders = []
        return [program("mediamtx"), "mediamtx.yml"]

    def feed(self, video, name):
        command = [program("ffmpeg"), "-v", "quiet", "-nostdin", "-re", "-stream_loop", "-1", "-i", video, "-c", "copy"]
        self.feeders.append(
            subprocess.Popen([*command, "-f", "rtsp", "-rtsp_transport", self._transport, self.address(name, "")])
        )
        return self.feeders[-1]

    def address(self, name, login="guard:${CAMERA_PASSWORD}@"):
        return f"rtsp://{login}127.0.0.1:{self.port}/{name}"

    def stop(self):
        for feeder in self.feeders:
            feeder.kill()
            feeder.wait()
        super().stop()


class Postgres(Server):
    stop_signal = signal.SIGINT
    user = "postgres" if os.geteuid() == 0 else None

    def prepare(self):
        initdb, self._count = program("initdb"), 0
        if self.user:
            shutil.chown(self.folder, self.user)
        create = [initdb, "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, cwd=self.folder, user=self.user, check=True, capture_output=True)
        # -F: waiting for a busy disk could outlast the store's timeouts.
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        return [Path(initdb).resolve().with_name("postgres"), *options]

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True
        return False

    def _url(self, name):
        return f"postgresql://test@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        self._count += 1
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE d{self._count}")
        return self._url(f"d{self._count}")


class Receiver(ThreadingHTTPServer):
    """Takes webhooks and notifications, and answers with `status`."""

    def __init__(self):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                status, headers = self.server.answer(self.path, body)
                if status == 200:
                    self.server.taken.append((self.path, self.headers, body))
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.taken, self.place = 200, [], f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, path, body):
        return self.status, {}

    def messages(self, path="/hook"):
        return [json.loads(body) for taken_at, _, body in self.taken if taken_at == path]

    def handle_error(self, *_):
        """A sender may be killed halfway."""

    def __exit__(self, *failure):
        self.shutdown()
        super().__exit__(*failure)


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port, each after `delay_s`."""

    daemon_threads = True

    def __init__(self, port, delay_s=0):
        self.connections = []

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                self.server.connections.append(self.request)
                time.sleep(delay_s)
                far = socket.create_connection(("127.0.0.1", port))
                self.server.far_ends.append(far)
                threading.Thread(target=copy, args=(far, self.request), daemon=True).start()
                copy(self.request, far)

        def copy(source, target):
            with suppress(OSError):
                while data := source.recv(65_536):
                    target.sendall(data)

        super().__init__(("127.0.0.1", 0), Handler)
        self.port, self.far_ends = self.server_address[1], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cut(self):
        """On the near side only. The server does not learn of it."""
        self.connections[-1].shutdown(socket.SHUT_RDWR)

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()
        for far in self.far_ends:
            far.close()


class Hub(ThreadingHTTPServer):
    """Serves one revision of one model as the Hugging Face hub does. It answers its first download with an error."""

    def __init__(self, revision, files):
        def name_of(path):
            """Git's hash for a small file, and SHA-256 for weights."""
            content = files[path]
            if path.endswith(".safetensors"):
                return hashlib.sha256(content).hexdigest()
            return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()

        tree = [{"type": "file", "path": path, "size": len(files[path]), "oid": name_of(path)} for path in files]
        download_statuses = chain([502], repeat(200))

        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                self.answer(200, self.path.rpartition("/")[2])

            def do_GET(self):
                if "/tree/" in self.path:
                    self.wfile.write(self.answer(200, None))
                else:
                    self.wfile.write(self.answer(next(download_statuses), self.path.rpartition("/")[2]))

            def answer(self, status, path):
                body = files[path] if path else json.dumps(tree).encode()
                self.send_response(status if revision in self.path else 404)
                self.send_header("X-Repo-Commit", revision)
                self.send_header("ETag", name_of(path) if path else "tree")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                return body

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *failure):
        self.shutdown()
        super().__exit__(*failure)


def logged_in(url, user="admin", password=PASSWORD):
    answer = httpx.post(f"{url}/api/login", json={"user": user, "password": password}, timeout=PATIENCE_S)
    header = {"Authorization": f"Bearer {answer.raise_for_status().json()['token']}"}
    # The server closes a connection that has been idle for 5 s, which fails a request that is sent just then.
    limits = httpx.Limits(keepalive_expiry=1)
    return httpx.Client(base_url=url, headers=header, timeout=PATIENCE_S, limits=limits)


class WatchProcess:
    """`oddsight watch` in a process of its own."""

    def __init__(self, site, *options):
        self.site, self._options, self.log = site, options, site.with_name("log.txt")

    def __enter__(self):
        port, env = free_port(), os.environ | {"ODDSIGHT_ADMIN_PASSWORD": PASSWORD, "CAMERA_PASSWORD": MediaMtx.SECRET}
        command = [sys.executable, "-m", "oddsight", "watch", self.site, "--port", str(port), *self._options]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        self.url = f"http://127.0.0.1:{port}"
        return self

    def client(self):
        until(lambda: self.process.poll() is not None or self.url in self.log.read_text(), 300)
        assert self.process.poll() is None, self.log.read_text()
        return logged_in(self.url)

    def __exit__(self, *failure):
        self.process.kill()
        self.process.wait()


class Dask:
    """A scheduler and its single-core workers, each a process."""

    def __init__(self, workers, pinned=False):
        self._count, self._pinned = workers, pinned

    def __enter__(self):
        port, dask = free_port(), [sys.executable, "-m", "dask"]
        self.address = f"tcp://127.0.0.1:{port}"
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        start = partial(subprocess.Popen, env=os.environ | {"OMP_NUM_THREADS": "1"}, cwd="/", stderr=subprocess.DEVNULL)
        self._scheduler = start([*dask, "scheduler", "--port", str(port), *local])
        worker = [*dask, "worker", self.address, "--nthreads", "1", "--no-nanny", "--memory-limit", "0", *local]
        self.workers = [start(["taskset", "-c", str(core)] * self._pinned + worker) for core in range(self._count)]
        self.client = distributed.Client(self.address, timeout=PATIENCE_S, set_as_default=False)
        self.client.wait_for_workers(self._count, PATIENCE_S)
        return self

    def __exit__(self, *failure):
        self.client.close()
        for process in (*self.workers, self._scheduler):
            process.kill()
            process.wait()

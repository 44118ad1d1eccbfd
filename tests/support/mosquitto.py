"""A Mosquitto broker on loopback, with a client that records its messages."""

import getpass
import secrets
import signal
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.programs import find_free_port, require_program
from tests.support.server import wait_until


class MosquittoBroker:
    """A broker process. If `persistent`, retained messages survive a restart.

    `credentials` is (username, password), and `tls` a `SelfSignedCertificate`. `denied_topics` is as
    in `deny_topics`.
    """

    def __init__(self, directory, *, persistent=False, credentials=None, tls=None, denied_topics=None):
        self.port = find_free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._credentials, self._tls = credentials, tls
        self._log_path = directory / "mosquitto.log"
        self._config_path = directory / "mosquitto.conf"
        lines = [
            f"user {getpass.getuser()}",
            f"persistence {str(persistent).lower()}",
            f"persistence_location {directory}/",
            f"allow_anonymous {str(not credentials).lower()}",
            f"listener {self.port} 127.0.0.1",
        ]
        if credentials:
            subprocess.run(
                [require_program("mosquitto_passwd"), "-b", "-c", directory / "passwords", *credentials],
                check=True,
            )
            lines.append(f"password_file {directory}/passwords")
        if denied_topics is not None:
            self._acl_path = directory / "acl"
            self._write_acl(denied_topics)
            lines.append(f"acl_file {self._acl_path}")
        if tls:
            lines += [f"certfile {tls.path}", f"keyfile {tls.key_path}"]
        self._config_path.write_text("\n".join(lines) + "\n")

    def _write_acl(self, denied_topics):
        lines = ["topic readwrite #", "user radiomap", "topic readwrite #"]
        self._acl_path.write_text(
            "\n".join(lines + [f"topic deny {topic}" for topic in denied_topics]) + "\n"
        )

    def deny_topics(self, denied_topics):
        """Replace the topic filters that the user "radiomap" is denied. Anonymous clients are denied none."""
        self._write_acl(denied_topics)
        self._process.send_signal(signal.SIGHUP)

    @contextmanager
    def start_mqtt311_proxy(self, rejection):
        """Yield the URL of a proxy that answers any other protocol version with `rejection` and closes."""
        broker_address = ("127.0.0.1", self.port)

        def copy_stream(source, destination):
            with suppress(OSError):
                while data := source.recv(65536):
                    destination.sendall(data)
                destination.shutdown(socket.SHUT_WR)

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                connect_packet = self.request.recv(65536)
                if b"MQTT\x04" not in connect_packet:
                    self.request.sendall(rejection)
                    return
                with socket.create_connection(broker_address) as upstream:
                    upstream.sendall(connect_packet)
                    threading.Thread(target=copy_stream, args=(self.request, upstream), daemon=True).start()
                    copy_stream(upstream, self.request)

        with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
            proxy.daemon_threads = True
            threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield f"mqtt://127.0.0.1:{proxy.server_address[1]}"
            finally:
                proxy.shutdown()

    def start(self):
        program = require_program("mosquitto", extra_directories=(Path("/usr/sbin"), Path("/usr/local/sbin")))
        with self._log_path.open("a") as log:
            self._process = subprocess.Popen([program, "-c", self._config_path], stdout=log, stderr=log)
        wait_until(self._is_listening)

    def _is_listening(self):
        assert self._process.poll() is None, self._log_path.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @contextmanager
    def _connect_client(self):
        client = Client(CallbackAPIVersion.VERSION2)
        if self._credentials:
            client.username_pw_set(*self._credentials)
        if self._tls:
            client.tls_set(str(self._tls.path))
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    @contextmanager
    def record_messages(self, topics="#"):
        """Yield a list of the retained messages of `topics`, to which new messages are appended."""
        messages, marker_received = [], threading.Event()
        marker_topic = f"marker/{secrets.token_hex(4)}"

        def handle_message(_client, _data, message):
            if message.topic == marker_topic:
                marker_received.set()
            elif not message.topic.startswith("marker/"):
                messages.append(message)

        with self._connect_client() as client:
            client.on_message = handle_message
            client.subscribe([(topics, 0), (marker_topic, 0)])
            client.publish(marker_topic)
            assert marker_received.wait(20)
            yield messages

    def get_retained_messages(self, topics="#"):
        with self.record_messages(topics) as messages:
            return {message.topic: message.payload for message in messages if message.retain}

    def publish_messages(self, messages):
        """Publish each (topic, payload) of `messages`, without the retain flag."""
        with self._connect_client() as client:
            for topic, payload in messages:
                client.publish(topic, payload, qos=1).wait_for_publish(20)

    def publish_retained(self, topic, payload):
        with self._connect_client() as client:
            client.publish(topic, payload, qos=1, retain=True).wait_for_publish(20)

"""Reports the Wi-Fi scans of an ESP32 or a Pico W to radiomap. See docs/trackers.md."""

import binascii
import json
import socket
import time

import network

WIFI_SSID = "my-network"
WIFI_PASSWORD = "my-password"
HOST = "192.168.1.10"
PORT = 8000
SITE = "home"
KEY = "a key with the report scope"
DEVICE = "board-1"
INTERVAL_S = 10
TIMEOUT_S = 15


def connect_wifi(wlan: network.WLAN) -> None:
    wlan.active(True)
    if wlan.isconnected():
        return
    # An ESP32 rejects connect() while an earlier attempt is in progress.
    wlan.disconnect()
    wlan.connect(WIFI_SSID, WIFI_PASSWORD)
    for _ in range(TIMEOUT_S * 4):
        if wlan.isconnected():
            return
        time.sleep(0.25)
    raise OSError("Wi-Fi connection timed out")


def scan_wifi(wlan: network.WLAN) -> list:
    return [
        {
            "bssid": binascii.hexlify(bssid).decode(),
            "rssi": rssi,
            # An SSID is arbitrary bytes. The server only checks it for the suffix _nomap.
            "ssid": "".join(chr(byte) if 32 <= byte < 127 else "?" for byte in ssid.rstrip(b"\0")),
        }
        for ssid, bssid, _, rssi, _, _ in wlan.scan()
    ]


def post_scan(readings: list) -> str:
    """Return the response's status line. The server timestamps the scan on arrival."""
    body = json.dumps({"device": DEVICE, "signals": readings}).encode()
    head = (
        "POST /v1/sites/{}/location HTTP/1.1\r\nHost: {}:{}\r\nAuthorization: Bearer {}\r\n"
        "Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close\r\n\r\n"
    ).format(SITE, HOST, PORT, KEY, len(body))
    family, _, _, _, address = socket.getaddrinfo(HOST, PORT, 0, socket.SOCK_STREAM)[0]
    connection = socket.socket(family, socket.SOCK_STREAM)
    try:
        connection.settimeout(TIMEOUT_S)
        connection.connect(address)
        connection.write(head.encode() + body)
        status_line = connection.readline()
        if not status_line:
            raise OSError("the server sent no response")
        while connection.read(256):
            pass
        return status_line.decode().strip()
    finally:
        connection.close()


def main() -> None:
    wlan = network.WLAN(network.STA_IF)
    while True:
        try:
            connect_wifi(wlan)
            print(post_scan(scan_wifi(wlan)))
        except Exception as error:  # Drivers raise RuntimeError as well as OSError.
            print("report failed:", repr(error))
        time.sleep(INTERVAL_S)


if __name__ == "__main__":
    main()

"""A proxy that speaks HTTP and SOCKS 5, and reaches loopback addresses only."""

import socket
import socketserver
import sys
import threading
import urllib.parse


def pump(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)


class Proxy(socketserver.BaseRequestHandler):
    def handle(self):
        client, first = self.request, self.request.recv(65536)
        if first[0] == 5:
            client.sendall(b"\5\0")
            request = client.recv(10)
            host, port, first = socket.inet_ntoa(request[4:8]), int.from_bytes(request[8:]), b""
            client.sendall(b"\5\0\0\1" + bytes(6))
        else:
            url = urllib.parse.urlparse(first.split()[1].decode())
            host, port = url.hostname, url.port
        assert host.startswith("127.")
        with socket.create_connection((host, port)) as server:
            server.sendall(first)
            threading.Thread(target=pump, args=(client, server), daemon=True).start()
            pump(server, client)


socketserver.ThreadingTCPServer((sys.argv[1], 1080), Proxy).serve_forever()

"""Serve zeros from memory, for the egress benchmark: `zeros.py KEY-AND-CERTIFICATE MEBIBYTES`, on 8080 and 8443."""

import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Zeros(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        mebibytes, block = int(sys.argv[2]), bytes(2**20)
        self.send_response(200)
        self.send_header("content-length", str(mebibytes * len(block)))
        self.end_headers()
        for _ in range(mebibytes):
            self.wfile.write(block)


if __name__ == "__main__":
    plain, secured = ThreadingHTTPServer(("", 8080), Zeros), ThreadingHTTPServer(("", 8443), Zeros)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1])
    secured.socket = context.wrap_socket(secured.socket, server_side=True)
    threading.Thread(target=plain.serve_forever).start()
    secured.serve_forever()

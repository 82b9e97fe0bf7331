import sys

import pytest

# Answers as llama-server does, and logs what it was asked beside the weights.
STAND_IN = f"""#!{sys.executable}
import http.server, json, sys
flags = dict(zip(sys.argv, sys.argv[1:]))
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        timings = {{"prompt_n": 1, "prompt_ms": 1, "predicted_n": 3, "predicted_ms": 1}}
        self.wfile.write(json.dumps({{"content": "x = y", "timings": timings}}).encode())
    def do_POST(self):
        with open(flags["-m"] + ".log", "ab") as log:
            log.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\\n")
        self.do_GET()
http.server.HTTPServer((flags["--host"], int(flags["--port"])), Handler).serve_forever()
"""


@pytest.fixture
def stand_in(tmp_path):
    peer, weights, report = tmp_path / "peer", tmp_path / "weights.gguf", tmp_path / "report.json"
    peer.write_text(STAND_IN)
    peer.chmod(0o755)
    weights.touch()
    return peer, weights, report

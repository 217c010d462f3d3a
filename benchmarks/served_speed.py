"""16 requests at once beside one by one, against a loopback mock that takes a second for each.

PYTHONPATH=. python benchmarks/served_speed.py IMAGES

It times the whole of `generate` on the first 64 images of the folder, by the wall clock.
"""

import sys
import time
from tempfile import TemporaryDirectory

from tellmore.backends import Endpoint
from tellmore.study import Decoding, generate
from tests.chat_server import ChatServer, answer


def seconds(url: str, concurrency: int, limit: int = 64) -> float:
    with TemporaryDirectory() as out:
        start, endpoint = time.perf_counter(), Endpoint(url, concurrency)
        generate(sys.argv[1], out, model="mock", endpoint=endpoint, limit=limit, decoding=Decoding(decoders=["g"]))
        return time.perf_counter() - start


if __name__ == "__main__":
    with ChatServer() as server:
        server.reply = lambda _: time.sleep(1) or answer("A room.")
        seconds(server.url, 1, limit=1)  # the imports
        alone, together = seconds(server.url, 1), seconds(server.url, 16)
    print(f"One by one {alone:.1f} s, 16 at once {together:.1f} s: {alone / together:.1f} times as fast")

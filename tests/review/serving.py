"""Real servers and a real browser, for tests and benchmarks."""

import re
import shutil
import subprocess
import sys
import threading
import time

from werkzeug.serving import make_server

from skysift.review.routes import make_app
from skysift.review.service import ReviewService
from skysift.runs.folder import open_run

# Without these, Chromium contacts its makers' servers.
_OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def launch_chromium(playwright):
    return playwright.chromium.launch(executable_path=find_chromium(), args=_OFFLINE_FLAGS)


class Server:
    """A `skysift review` process, which serves until it is killed or its block ends."""

    def __init__(self, run_directory, *, port=0, options=("--no-browser",), env=None):
        arguments = [sys.executable, "-m", "skysift", "review", run_directory, "--port", str(port)]
        self.process = subprocess.Popen([*arguments, *options], stdout=subprocess.PIPE, text=True, env=env)
        line = self.process.stdout.readline()
        if not (match := re.search(r"http://127\.0\.0\.1:(\d+)/\?token=(\S+)", line)):
            self.kill()
            raise RuntimeError(f"skysift review printed no address: {line!r}")
        self.url, self.port, self.token = match[0], int(match[1]), match[2]

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()


class ThreadServer:
    """The routes in this process, with no background work. Each response waits for `delay_seconds`."""

    def __init__(self, run_directory, *, author=None):
        self.service = ReviewService(open_run(run_directory), author=author)
        self.delay_seconds = 0
        app = make_app(self.service, "secret")
        app.after_request(lambda response: time.sleep(self.delay_seconds) or response)
        self._server = make_server("127.0.0.1", 0, app, threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}/?token=secret"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

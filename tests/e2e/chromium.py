"""Headless Chromium as a user has it: real keys and clicks, Back and reload. It is driven over a pair of pipes."""
import base64
import json
import os
import re
import select
import subprocess
import zlib
from pathlib import Path

QUIET = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-smooth-scrolling"]
KEY_CODES = {"Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39,
             "ArrowDown": 40}
PATIENCE_SECONDS = 300


def data_of(page):
    """The text that a page holds in its packed form."""
    return zlib.decompress(base64.b64decode(re.search(r'<script id="profile"[^>]*>([^<]*)<', page)[1])).decode()


class Browser:
    def __init__(self, folder):
        (commands, self.commands), (self.answers, answers) = os.pipe(), os.pipe()
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads descriptor 3 and writes descriptor 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null </dev/null', "sh", *QUIET, *sandbox,
             f"--user-data-dir={folder}", "--remote-debugging-pipe", "about:blank"],
            stdin=commands, stdout=answers, stderr=subprocess.DEVNULL)
        os.close(commands)
        os.close(answers)
        self.unread, self.count, self.session, self.events, self.errors = b"", 0, None, [], []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)["sessionId"]
        self.call("Page.enable")
        self.call("Runtime.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.call("Page.addScriptToEvaluateOnNewDocument", source=Path(__file__).with_name("page_user.js").read_text())

    def close(self):
        """Chromium ends with its pipe."""
        os.close(self.commands)
        self.process.wait(PATIENCE_SECONDS)
        os.close(self.answers)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.answers], [], [], PATIENCE_SECONDS)[0], "Chromium does not answer"
            more = os.read(self.answers, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        self.events.append(message.get("method"))
        if message.get("method") == "Runtime.exceptionThrown":
            self.errors.append(message["params"]["exceptionDetails"])
        return message

    def call(self, method, **parameters):
        self.count += 1
        command = {"id": self.count, "method": method, "params": parameters}
        command |= {"sessionId": self.session} if self.session else {}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.count:
            pass
        assert "error" not in message, message
        return message["result"]

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer["exceptionDetails"]
        return answer["result"].get("value")

    def ask(self, question, *arguments):
        """One of the functions of page_user.js."""
        return self.value(f"user.{question}(...{json.dumps(arguments)})")

    def load(self, method, **parameters):
        self.events.clear()
        self.call(method, **parameters)
        while "Page.loadEventFired" not in self.events:
            self.receive()
        self.ask("ready")

    def open(self, path, address="", width=1280, height=800):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        # Another query makes it a new document, even where only the address differs.
        self.load("Page.navigate", url=f"{Path(path).absolute().as_uri()}?{self.count}{address}")

    def reload(self):
        self.load("Page.reload")

    def back(self):
        self.ask("back")

    def address(self):
        return self.value("location.hash")

    def press(self, *keys, shift=False):
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in KEY_CODES else key
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text, modifiers=8 * shift,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))

    def search(self, text):
        self.press("/")
        self.call("Input.insertText", text=text)

    def drag(self, start, end):
        for kind, (x, y) in (("mousePressed", start), ("mouseReleased", end)):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def click(self, selector, text=""):
        point = self.ask("pointOf", selector, text)
        self.drag(point, point)

    def seen(self, selector):
        """The texts of the elements that are on the screen, and not scrolled away or covered."""
        return self.ask("seen", selector)

    def text(self, selector):
        return self.ask("text", selector)

    def picture(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

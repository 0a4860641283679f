"""Drives headless Chromium through its DevTools pipe, with real mouse and key events."""
import base64
import json
import os
import select
import shutil

import harness

KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36, "ArrowLeft": 37,
             "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
SHIFT = 8


class Browser:
    """One tab. `problems` gathers the page's exceptions and console errors, and `requests` all
    that it asked for."""

    def __init__(self, width=1280, height=900):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        harness.need(program, "the program chromium")
        home = harness.new_directory()
        # It reads commands from descriptor 3, and answers on 4.
        self.program = harness.Program(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program,
             "--headless", "--remote-debugging-pipe", f"--user-data-dir={home}", "--disable-gpu",
             "--disable-quic", "--no-first-run", "--disable-background-networking",
             "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage",
             "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-smooth-scrolling",
             *(["--no-sandbox"] if harness.IS_ROOT else []), "about:blank"],
            env={**os.environ, "HOME": str(home), "TMPDIR": str(home)})
        self.unread, self.calls, self.session = b"", 0, {}
        self.problems, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(width, height)

    def end(self):
        self.program.end()

    def receive(self):
        while b"\0" not in self.unread:
            if not select.select([self.program.stdout], [], [], harness.PATIENCE)[0]:
                raise AssertionError("Chromium fell silent")
            if not (more := self.program.stdout.read(1 << 20)):
                raise AssertionError(f"Chromium ended with status {self.program.wait()}")
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **parameters):
        self.calls += 1
        command = {"id": self.calls, "method": method, "params": parameters, **self.session}
        self.program.stdin.write(json.dumps(command).encode() + b"\0")
        while (message := self.receive()).get("id") != self.calls:
            event, details = message.get("method"), message.get("params")
            if event == "Network.requestWillBeSent":
                self.requests.append(details["request"]["url"])
            elif event == "Runtime.exceptionThrown" or (
                    event == "Log.entryAdded" and details["entry"]["level"] == "error"):
                self.problems.append(details)
        assert "error" not in message, f"{method}: {message}"
        return message["result"]

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in result, f"{expression}: {result}"
        return result["result"].get("value")

    def settle(self):
        """Returns once the page has been drawn."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def open(self, path):
        """Returns the page's state: "ready" or "failed"."""
        self.evaluate("document.body.dataset.state = ''")
        self.problems, self.requests = [], []
        self.call("Page.navigate", url=path.as_uri())
        state = harness.wait_until(lambda: self.evaluate("document.body?.dataset.state"),
                                   "the page is shown")
        self.settle()
        return state

    def resize(self, width, height, scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)

    def prefer(self, scheme):
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.settle()

    @staticmethod
    def matching(selector, text=""):
        """An expression for the visible elements whose text starts with `text`."""
        return (f"[...document.querySelectorAll({json.dumps(selector)})].filter(e => "
                f"e.getClientRects().length && e.textContent.startsWith({json.dumps(text)}))")

    def texts(self, selector):
        return self.evaluate(f"{self.matching(selector)}.map(e => e.textContent)")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def box(self, selector, text=""):
        """Scrolls the element into view, and returns where it is."""
        return self.evaluate("(e => (e.scrollIntoView({block: 'nearest'}), "
                             "e.getBoundingClientRect().toJSON()))"
                             f"({self.matching(selector, text)}[0])")

    def mouse(self, kind, box, across, down):
        self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1,
                  x=box["x"] + across * box["width"], y=box["y"] + down * box["height"])

    def click(self, selector, text="", across=0.5, down=0.5):
        box = self.box(selector, text)
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.mouse(kind, box, across, down)

    def point(self, selector, text=""):
        self.mouse("mouseMoved", self.box(selector, text), 0.5, 0.5)

    def tap(self, selector, across, down):
        """With a finger, which unlike a mouse has not moved there first."""
        box = self.box(selector)
        finger = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[finger])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def drag(self, selector, begin, end):
        box = self.box(selector)
        for kind, across in (("mousePressed", begin), ("mouseMoved", end), ("mouseReleased", end)):
            self.mouse(kind, box, across, 0.5)

    def press(self, *keys, shift=False):
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0), modifiers=SHIFT * shift)

    def tab_to(self, identifier):
        for _ in range(200):
            if self.evaluate("document.activeElement.id") == identifier:
                return
            self.press("Tab")
        raise AssertionError(f"Tab never reaches {identifier}")

    def screenshot(self, path):
        self.settle()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

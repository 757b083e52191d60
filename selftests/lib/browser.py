# SPDX-License-Identifier: GPL-2.0-only
"""Drive a headless Chromium through its DevTools protocol, over pipes."""

import atexit
import base64
import json
import os
import select
import shutil
import subprocess

import ktap

TIMEOUT_S = 120
KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowLeft": 37, "ArrowUp": 38,
             "ArrowRight": 39, "ArrowDown": 40}
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update",
         "--disable-sync", "--remote-debugging-pipe"]


class Browser:
    """One tab. `events` has what the page did since it was opened."""

    def __init__(self):
        program = shutil.which("chromium") or ktap.skip("no chromium on PATH")
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium wants the pipes as descriptors 3 and 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh",
             program, *FLAGS, *as_root, f"--user-data-dir={ktap.scratch()}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL, bufsize=0)
        atexit.register(self.close)
        self.scripts = True
        self.unread, self.events, self.serial, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True,
                                 **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def close(self):
        # It ends by itself, with its children, when the pipe closes.
        self.process.stdin.close()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()

    def receive(self):
        pipe = self.process.stdout
        while b"\0" not in self.unread:
            ready = select.select([pipe], [], [], TIMEOUT_S)[0]
            data = ready and pipe.read(1 << 20)
            ktap.check(data, "chromium does not answer")
            self.unread += data
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.serial += 1
        self.process.stdin.write(json.dumps(
            {"id": self.serial, "method": method, "params": params,
             **self.session}).encode() + b"\0")
        while (reply := self.receive()).get("id") != self.serial:
            pass
        ktap.check("result" in reply, f"{method}: {reply}")
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events
                if event["method"] == method]

    def open(self, path, scheme="light", size=(1280, 800), scripts=True,
             fragment=""):
        self.call("Emulation.setDeviceMetricsOverride", width=size[0],
                  height=size[1], deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": scheme}])
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri() + fragment)
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.scripts = scripts
        self.settle()

    def settle(self):
        """Waits for the page's timers, and for a frame to be laid out."""
        if self.scripts:
            self.value("new Promise(done => requestAnimationFrame("
                       "() => setTimeout(done)))")

    def type_fragment(self, fragment):
        """As in the address bar of the open tab."""
        self.call("Page.navigate",
                  url=self.value("location.href").partition("#")[0] + fragment)
        self.settle()

    def go(self, steps):
        """Back or Forward, within the page."""
        self.value("new Promise(done => { addEventListener('popstate', () => done(),"
                   f"{{once: true}}); history.go({steps}) }})")
        self.settle()

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression,
                          returnByValue=True, awaitPromise=True)
        ktap.check("exceptionDetails" not in reply, f"{expression}: {reply}")
        return reply["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        """The expression's value for each visible element `e` that matches."""
        return self.value(
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".filter(e => e.checkVisibility()).map(e => {expression})")

    def click(self, selector):
        box = self.value(
            f"{{ const e = document.querySelector({json.dumps(selector)});"
            "e.scrollIntoView({block: 'center'});"
            "e.getClientRects()[0].toJSON() }")
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left",
                      clickCount=1, x=box["x"] + box["width"] / 2,
                      y=box["y"] + box["height"] / 2)
        self.settle()

    def press(self, key):
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key,
                      windowsVirtualKeyCode=KEY_CODES[key],
                      text="\r" if key == "Enter" else "")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(
            self.call("Page.captureScreenshot")["data"]))

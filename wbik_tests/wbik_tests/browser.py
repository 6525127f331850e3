"""Headless Chromium on a viewer's page, used as a person would use it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

from wbik_core.arrays import Array

PATIENCE = 90_000  # milliseconds; only a failing test waits this long
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--enable-unsafe-swiftshader",  # WebGL without a graphics card
]

# The page draws without a pause, which in software takes every core, and seconds for a frame of a real robot. So its
# frames are spaced, and their triangles are filled only for a picture. The scene and the mouse work as ever.
_SLOW_FRAMES = """const waiting = [];
window.requestAnimationFrame = draw =>
    setTimeout(() => window.paused ? waiting.push(draw) : draw(performance.now()), 100);
window.resume = () => { window.paused = false; waiting.splice(0).forEach(requestAnimationFrame); };
window.cancelAnimationFrame = id => clearTimeout(id);
for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced", "clear"]) {
    const draw = WebGL2RenderingContext.prototype[name];
    WebGL2RenderingContext.prototype[name] = function (...rest) { if (window.fills) draw.apply(this, rest); };
}"""
_ONE_FRAME = """async () => {
    window.fills = true;
    window.__viserMutable.requestRender();
    for (let count = 0; count < 2; count++) await new Promise(requestAnimationFrame);
    window.fills = false;
    window.paused = true;
}"""
_PROPS = "window.__viserSceneTree.getState()[name].message.props"
# A node's 4x4 pose, column by column, in the robot's world: three.js has its own, with y up.
_POSE = """name => {
    const nodes = window.__viserMutable?.nodeRefFromName, node = nodes?.[name], world = nodes?.["/world"];
    if (!node || !world) return null;
    node.updateWorldMatrix(true, false);
    return world.parent.matrixWorld.clone().invert().multiply(node.matrixWorld).elements;
}"""
_PIXEL = """point => {
    const {camera, canvas, nodeRefFromName} = window.__viserMutable, box = canvas.getBoundingClientRect();
    const seen = camera.position.clone().set(...point).applyMatrix4(nodeRefFromName["/world"].parent.matrixWorld);
    seen.project(camera);
    return [box.left + (1 + seen.x) / 2 * box.width, box.top + (1 - seen.y) / 2 * box.height];
}"""


@contextmanager
def chromium() -> Iterator[Any]:
    """The one that WBIK_CHROMIUM names, else the system's, else Playwright's own."""
    with sync_playwright() as playwright:
        program = os.environ.get("WBIK_CHROMIUM") or shutil.which("chromium") or playwright.chromium.executable_path
        if not shutil.which(program):
            raise RuntimeError(
                f"the viewer's tests need Chromium, and there is none at {program}. Run `sudo apt install chromium` "
                "on Debian, or `.venv/bin/playwright install chromium` elsewhere, or name one in WBIK_CHROMIUM"
            )
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


class Tab:
    """One open page. It keeps every address that the page asks for, and every error of its scripts."""

    def __init__(self, browser: Any, url: str, size: tuple[int, int] = (900, 800), sharpness: float = 0.4) -> None:
        self.page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        self.page.set_default_timeout(PATIENCE)
        self.requests: list[str] = []
        self.errors: list[str] = []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("websocket", lambda socket: self.requests.append(socket.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.add_init_script(_SLOW_FRAMES)
        self.page.goto(f"{url}/?fixedDpr={sharpness}")
        self.page.locator(".wbik-status").wait_for()

    def __enter__(self) -> "Tab":
        return self

    def __exit__(self, *_: object) -> None:
        self.page.close()

    def until(self, condition: Any) -> Any:
        for _ in range(PATIENCE // 100):
            if result := condition():
                return result
            self.page.wait_for_timeout(100)
        raise TimeoutError(f"still waiting; the page says:\n{self.readout()}")

    def readout(self, block: str = "status") -> str:
        return "".join(self.page.locator(f".wbik-{block}").all_inner_texts())

    def picture(self) -> bytes:
        """A PNG of the whole page, with the scene drawn."""
        self.page.evaluate(_ONE_FRAME)
        try:
            return bytes(self.page.screenshot(style=".wbik .silent, .mantine-Notifications-root {display: none}"))
        finally:
            self.page.evaluate("window.resume()")

    def pose(self, node: str) -> Array:
        """Where the page draws a node."""
        return np.array(self.until(lambda: self.page.evaluate(_POSE, node))).reshape(4, 4).T

    def points(self, node: str) -> Array:
        """Those of a point cloud or of lines, in its own frame."""
        script = f"name => window.__viserSceneTree.getState()[name] && Array.from({_PROPS}.points)"
        return np.array(self.until(lambda: self.page.evaluate(script, node))).reshape(-1, 3)

    def box(self, label: str) -> Any:
        """A text box, or the one beside a slider."""
        row = self.page.locator("div:has(input)").filter(has=self.page.get_by_text(label, exact=True)).last
        return row.get_by_role("textbox")

    def width(self, selector: str) -> float:
        return float(self.page.locator(selector).bounding_box()["width"])

    def type(self, label: str, text: object) -> None:
        """Key by key, over what a box holds."""
        self.box(label).select_text()
        self.page.keyboard.type(f"{text}\n")

    def press(self, label: str, role: str = "button") -> None:
        self.page.get_by_role(role, name=label, exact=True).click()

    def download(self, label: str) -> Path:
        """The file that a button saves."""
        with self.page.expect_download() as download:
            self.press(label)
        return Path(download.value.path())

    def click(self, point: Array) -> None:
        """On a point of the scene."""
        self.page.mouse.click(*self.page.evaluate(_PIXEL, point.tolist()))

    def choose(self, label: str, option: str) -> None:
        self.page.get_by_label(label, exact=True).first.click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def drag(self, index: int, axis: int, distance: float, steps: int = 2) -> None:
        """Pull an arrow of the handle `index` with the mouse."""
        node, mouse = f"/targets/{index}", self.page.mouse
        self.pose(node)
        for _ in range(3):  # it is mounted first, and placed by a later frame
            self.page.evaluate("new Promise(requestAnimationFrame)")
        pose = self.pose(node)
        length = self.page.evaluate(f"name => {_PROPS}.scale", node)
        start = pose[:3, 3] + 0.9 * length * pose[:3, axis]
        mouse.move(*self.page.evaluate(_PIXEL, start.tolist()))
        mouse.down()
        mouse.move(*self.page.evaluate(_PIXEL, (start + distance * pose[:3, axis]).tolist()), steps=steps)
        mouse.up()

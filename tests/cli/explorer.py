"""Starts the explorer, and a Chromium that can reach nothing else."""

import contextlib
import http.client
import json
import shutil
import subprocess
from urllib.parse import urlsplit

from command import PLAIT
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait


class Server:
    def __init__(self, url):
        self.url = url
        self.port = urlsplit(url).port
        self.token = url.split("token=")[1]

    def fetch(self, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def ask(self, kind, **choices):
        signed = {"X-Plait-Token": self.token}
        text = json.loads(self.fetch("/opening", headers=signed)[1])["text"]
        return json.loads(self.fetch("/ask", json.dumps({"ask": kind, "text": text} | choices), signed)[1])


@contextlib.contextmanager
def serving(*words):
    with subprocess.Popen([PLAIT, "explore", *words, "--json"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(json.loads(process.stdout.readline())["url"])
        finally:
            process.terminate()


class Page(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.ignore_local_proxy_environment_variables()
        for flag in (
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ):
            options.add_argument(flag)
        super().__init__(service=Service(shutil.which("chromedriver")), options=options)
        self.resize(1366, 800)

    def resize(self, width, height, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": width < 500}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def all(self, selector):
        return self.find_elements("css selector", selector)

    def one(self, selector):
        return self.find_element("css selector", selector)

    def read(self, selector):
        return self.execute_script("return document.querySelector(arguments[0]).textContent", selector)

    def until(self, condition):
        WebDriverWait(self, 120, 0.05).until(lambda _: condition())

    def settle(self):
        """Waits until the page has the answers to all that it asked."""
        idle = "return !!shown.view && !typing && !measuring && Object.values(channels).every(each => !each.running)"
        self.until(lambda: self.execute_script(idle))

    def open(self, server):
        self.get(server.url)
        self.settle()

"""A real `rarebird ui` process, and the requests that its pages make."""

import html
import re
import subprocess
import sys
import time

import httpx
import polars as pl

from rarebird.core.examples import example_path

ORDERS = example_path("orders.csv")
# A sweep that would take many minutes, for tests that stop it.
ENDLESS = {"label": "region", "repeats": "1000"}


class Server:
    def __init__(self, workspace, *options):
        command = [sys.executable, "-m", "rarebird", "ui", "--no-browser", "--workspace", workspace]
        self.workspace = workspace
        self.process = subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True)
        self.link = re.search(r"http\S+", self.process.stdout.readline())[0]
        self.port = httpx.URL(self.link).port
        self.client = httpx.Client(timeout=300, trust_env=False)
        self.client.base_url = self.client.get(self.link).next_request.url
        self.url = str(self.client.base_url).rstrip("/")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        self.process.communicate()

    def stranger(self):
        return httpx.Client(base_url=self.url, timeout=300, trust_env=False)

    def get(self, path, **query):
        return self.client.get(path, params=query or None).raise_for_status()

    def text(self, path, **query):
        return html.unescape(self.get(path, **query).text)

    def post(self, path, **content):
        return self.client.post(path, json=content).raise_for_status()

    def upload(self, path=ORDERS, name=None, **query):
        query["name"] = name or path.name
        return self.client.post("/files", params=query, content=path.read_bytes()).json()["id"]

    def start(self, job, file, **choices):
        return self.post(f"/jobs/{job}", file=file, **choices).json()["location"]

    def state(self, run):
        return self.get(f"{run}/progress").json()["state"]

    def finish(self, job, file, **choices):
        run = self.start(job, file, **choices)
        wait_until(lambda: self.state(run) != "running")
        return run

    def rows(self, run):
        return pl.read_parquet(self.get(f"{run}/download/results.parquet").content)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)

import re
import stat
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from rarebird.workbench import guard
from rarebird.workbench.guard import Keys
from rarebird.workbench.routes import ROUTERS
from tests.workbench.support import ORDERS

OWN_ROUTES = [
    (method, re.sub(r"{\w+}", "0" * 16, route.path))
    for router in ROUTERS
    for route in router.routes
    for method in route.methods
]
OTHER_PATHS = ["/static/app.js", "/shared/charts.js", "/docs", "/openapi.json", "/?token=guess"]


def test_every_route_needs_the_cookie(server):
    assert ("GET", "/") in OWN_ROUTES
    with server.stranger() as client:
        for cookie in ("", f"{next(iter(server.client.cookies))}=guess"):
            for method, path in OWN_ROUTES + [("GET", path) for path in OTHER_PATHS]:
                answer = client.request(method, path, headers={"Cookie": cookie})
                assert answer.status_code == 401, path


def test_the_token_is_exchanged_for_a_cookie_that_scripts_cannot_read(server):
    with server.stranger() as client:
        answer = client.get(server.link)
        assert (answer.status_code, answer.next_request.url) == (303, f"{server.url}/")
        cookie = answer.headers["set-cookie"]
        assert f"Path={answer.headers['location']};" in cookie
        assert "HttpOnly" in cookie and "SameSite=strict" in cookie
        assert server.link.partition("=")[2] not in cookie
        assert client.get("/").status_code == 200


def test_the_cookie_opens_nothing_outside_the_secret_root(server):
    cookie = "{}={}".format(*next(iter(server.client.cookies.items())))
    for url in (f"http://127.0.0.1:{server.port}/", f"{server.url}x/"):
        assert server.client.get(url, headers={"Cookie": cookie}).status_code == 401


def test_no_secret_reaches_another_port(page, server):
    heard = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(f"{self.path} {self.headers}")
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            # Without an icon the browser asks for one, racing the server's shutdown.
            self.wfile.write(b'<link rel="icon" href="data:,">')

    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as neighbour:
        threading.Thread(target=neighbour.serve_forever, daemon=True).start()
        page.goto(server.link)
        page.reload()
        home, (cookie,) = page.url, page.context.cookies()
        page.evaluate("to => { location = to }", f"http://127.0.0.1:{neighbour.server_port}/")
        page.wait_for_url(lambda url: url != home)
        seen = page.evaluate("document.cookie + document.referrer + window.name")
        neighbour.shutdown()
    assert heard
    for secret in (cookie["value"], cookie["path"].strip("/"), server.link.partition("=")[2]):
        assert secret not in "".join([*heard, seen])
    assert page.go_back().ok


def test_every_link_in_a_template_starts_at_the_root():
    for template in (Path(guard.__file__).parent / "templates").iterdir():
        assert not re.findall(r'(?:href|src)="(?:/|{{ url }}).*', template.read_text()), template


def test_the_link_handed_to_the_browser_works_once():
    keys = Keys(1234)
    token = keys.single_use_link().partition("=")[2]
    assert [keys.redeem(token), keys.redeem(token), keys.redeem("")] == [True, False, False]
    assert keys.redeem(keys.token) and keys.redeem(keys.token)


@pytest.mark.parametrize(
    "header",
    [
        "Host: other.example:{port}",
        "Host: 127.0.0.1.other.example:{port}",
        "Host: 127.0.0.1",
        "Origin: http://other.example",
        "Origin: http://127.0.0.1:1",
        "Origin: https://127.0.0.1:{port}",
        "Origin: null",
        "Sec-Fetch-Site: same-site",
        "Sec-Fetch-Site: cross-site",
    ],
)
def test_foreign_requests_are_refused_even_with_the_cookie(server, header):
    headers = dict([header.format(port=server.port).split(": ")])
    assert server.client.get("/", headers=headers).status_code == 403
    assert server.client.post("/examples/orders", headers=headers).status_code == 403


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="reads Linux's table of sockets")
def test_it_listens_on_loopback_alone(server):
    tables = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    assert re.findall(rf"(\w+):{server.port:04X} 0+:0000 0A", tables) == ["0100007F"]


def test_a_port_in_use_is_explained(server, tmp_path):
    command = ["ui", "--no-browser", "--workspace", tmp_path, "--port", str(server.port)]
    ended = subprocess.run([sys.executable, "-m", "rarebird", *command], capture_output=True)
    assert ended.returncode == 2
    assert f"Cannot listen on port {server.port}".encode() in ended.stderr


@pytest.mark.parametrize("chunked", [False, True])
def test_an_upload_over_the_limit_is_refused_and_leaves_nothing(server, chunked):
    before = set((server.workspace / "files").iterdir())
    body = b"1,2\n" * 500_001
    answer = server.client.post("/files?name=big.csv", content=iter([body]) if chunked else body)
    assert answer.status_code == 413
    assert "limit of 2 MB" in answer.text
    assert set((server.workspace / "files").iterdir()) == before


def test_no_request_names_a_path(server, tmp_path):
    file = server.upload(name="../../escaped.csv")
    assert [path.parent.parent.name for path in server.workspace.rglob("*escaped.csv")] == [file]
    for choices in ({"file": str(ORDERS)}, {"file": file, "map": str(ORDERS)}):
        assert server.client.post("/jobs/forecast", json=choices).status_code == 404
    run = server.finish("detect", file, method="gaussian", out=str(tmp_path / "written.csv"))
    assert server.state(run) == "done"
    assert not any(tmp_path.iterdir())
    for path in (f"{run}/download/result.json", f"{run}/download/..%2Frecord.json"):
        assert server.client.get(path).status_code == 404
    assert server.client.get("/static/..%2Fguard.py").status_code == 404

    for path in (server.workspace, *server.workspace.rglob("*")):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path

"""What stands between the port and every route: the token, the cookie, and who is asking."""

import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
UPLOAD_PATH = "/files"
_FORM_BYTES = 1_000_000

_HEADERS = {
    # Vega compiles its expressions, so it needs 'unsafe-eval'. No inline script can run.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _secret() -> str:
    return secrets.token_urlsafe(32)


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


@dataclass
class Keys:
    """The secrets of one start of the server.

    Browsers send a cookie to every port of a host, but only under the cookie's path. So every page
    is under a secret `root`, which no other server can know to ask for.
    """

    port: int
    token: str = field(default_factory=_secret)
    session: str = field(default_factory=_secret)
    root: str = field(default_factory=lambda: f"/{secrets.token_urlsafe(16)}")
    _single_use: str | None = None

    @property
    def cookie(self) -> str:
        """A name that another port cannot guess, and so cannot set a cookie of its own under."""
        return f"rarebird-{self.root[1:]}"

    def admits(self, request: Request) -> bool:
        """The address alone is not enough, as screenshots and downloads' properties show it."""
        start = request.scope["path"][: len(self.root) + 1]
        cookie = request.cookies.get(self.cookie, "")
        return _same(start, f"{self.root}/") and _same(cookie, self.session)

    def link(self) -> str:
        return self._link(self.token)

    def single_use_link(self) -> str:
        """Return a link to hand to a browser, whose command line other users can read."""
        self._single_use = _secret()
        return self._link(self._single_use)

    def redeem(self, token: str) -> bool:
        if self._single_use is not None and _same(token, self._single_use):
            self._single_use = None
            return True
        return _same(token, self.token)

    def _link(self, token: str) -> str:
        return f"http://{HOST}:{self.port}/?token={token}"


@dataclass(frozen=True)
class Guard:
    """Wraps the whole application, so that no route can be left out."""

    app: ASGIApp
    keys: Keys
    upload_bytes: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        root = self.keys.root
        limit = self.upload_bytes if scope["path"] == root + UPLOAD_PATH else _FORM_BYTES
        answer = self._own_answer(Request(scope), limit) or self.app
        await answer({**scope, "root_path": root}, _limited(receive, limit), send_with_headers)

    def _own_answer(self, request: Request, limit: int) -> Response | None:
        """Refuse the request or exchange its token; None lets it through."""
        headers = request.headers
        host = headers.get("host", "")
        ports = [f":{self.keys.port}", *[""] * (self.keys.port == 80)]
        if host not in [name + port for name in (HOST, "localhost") for port in ports]:
            return PlainTextResponse(f"The workbench answers only at {HOST}.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return _foreign()
        if request.method == "GET" and self.keys.redeem(request.query_params.get("token", "")):
            return self._welcome()
        if not self.keys.admits(request):
            return PlainTextResponse("Open the link that `rarebird ui` printed.", 401)
        # A page on another local port is the same "site", and its images carry no Origin.
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return _foreign()
        if int(headers.get("content-length", 0)) > limit:
            return PlainTextResponse(too_large(limit), 413)
        return None

    def _welcome(self) -> Response:
        keys, home = self.keys, f"{self.keys.root}/"
        response = RedirectResponse(home, 303)
        response.set_cookie(keys.cookie, keys.session, path=home, httponly=True, samesite="strict")
        return response


def too_large(limit: int) -> str:
    return (
        f"That is over the limit of {limit / 1e6:,.0f} MB. The command line takes files of any "
        "size, and `rarebird ui --upload-limit MB` raises the limit for uploads."
    )


def _foreign() -> Response:
    return PlainTextResponse("The workbench takes no requests from other pages.", 403)


def _limited(receive: Receive, limit: int) -> Receive:
    """Count a body as it arrives, since one sent in chunks declares no length."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise HTTPException(413, too_large(limit))
        return message

    return counting

"""`--review`: serve the page to this machine's own user, and to no one else."""

import hmac
import logging
import os
import secrets
import sys
import threading
import webbrowser
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
import flask
from waitress.server import create_server

from straighten.cli.console import counted
from straighten.cli.review import page
from straighten.cli.review.entries import encoded
from straighten.cli.review.session import THUMBNAIL, Session
from straighten.errors import Explained
from straighten.options import Options
from straighten.pipeline.jobs import Job
from straighten.results import Status
from straighten.storage.decisions import Decisions

LOOPBACK = "127.0.0.1"
_FULL_SIZE = 16_384
_PICTURE_QUALITY = 90
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(session: Session, token: str, ended: threading.Event) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 256 << 20
    routes = flask.Blueprint("review", __name__, url_prefix=f"/{token}")
    decoding = threading.Semaphore(2)

    @app.before_request
    def refuse_strangers() -> None:
        request, port = flask.request, flask.request.environ["SERVER_PORT"]
        host, given = request.headers.get("Host"), request.path.split("/")[1]
        is_local = host in (f"{LOOPBACK}:{port}", f"localhost:{port}")
        is_own = request.headers.get("Origin") in (None, f"http://{host}")
        if not (is_local and is_own and hmac.compare_digest(given.encode(), token.encode())):
            flask.abort(403)

    @app.after_request
    def keep_private(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    def told(failure: Exception) -> flask.Response:
        status = 400 if isinstance(failure, ValueError | LookupError | TypeError) else 500
        return flask.Response(
            f"The command could not do that: {failure}", status, mimetype="text/plain"
        )

    for kind in (ValueError, LookupError, TypeError, OSError, Explained):
        app.register_error_handler(kind, told)

    @routes.get("/")
    def whole_page() -> bytes:
        return page.rendered(session.options)

    @routes.get("/picture/<int:number>/<int:longest>")
    def picture(number: int, longest: int) -> flask.Response:
        entry = session.entries.by_number.get(number)
        if not entry or not entry.is_open:
            flask.abort(404)
        if 0 < longest <= THUMBNAIL[0]:
            return flask.Response(session.entries.thumbnail(entry), mimetype="image/jpeg")
        longest = min(longest or _FULL_SIZE, _FULL_SIZE)
        with decoding:
            # Someone who leafs through quickly has left most of them behind by now.
            if flask.request.environ.get("waitress.client_disconnected", bool)():
                flask.abort(408)
            image = session.entries.picture(entry.results[0], longest)
            return flask.Response(
                encoded(image, longest, "JPEG", _PICTURE_QUALITY), mimetype="image/jpeg"
            )

    @routes.post("/sync")
    def sync() -> flask.Response:
        body = flask.request.get_json()
        session.decide(body["decisions"])
        return flask.jsonify(session.news(int(body["since"])))

    @routes.post("/apply")
    def apply() -> flask.Response:
        session.apply()
        return flask.jsonify({})

    @routes.post("/quit")
    def quit_() -> flask.Response:
        threading.Timer(0.2, ended.set).start()
        return flask.jsonify({})

    app.register_blueprint(routes)
    return app


def _announce(address: str, port: int) -> None:
    click.echo(f"Review at {address}", err=True)
    has_screen = (
        sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
    )
    if "SSH_CONNECTION" in os.environ:
        click.echo(f"Over SSH, forward its port first: ssh -L {port}:{LOOPBACK}:{port} …", err=True)
    elif has_screen:
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    click.echo("Decisions are kept as you make them. Ctrl-C ends the review.", err=True)


def serve(jobs: Sequence[Job], options: Options) -> Counter[Status]:
    """Until the page or a signal ends it. Returns the statuses of the last Apply."""
    logging.getLogger("waitress").setLevel(logging.ERROR)
    try:
        decisions = Decisions(Path(click.get_app_dir("straighten", roaming=False)))
    except OSError as failure:
        raise click.ClickException(f"decisions cannot be kept: {failure}") from None
    session, token, ended = (
        Session(jobs, options, decisions),
        secrets.token_urlsafe(24),
        threading.Event(),
    )
    app = application(session, token, ended)
    server = create_server(app, host=LOOPBACK, port=0, threads=8, channel_request_lookahead=1)
    port = int(getattr(server, "effective_port"))  # noqa: B009
    threading.Thread(target=server.run, daemon=True).start()
    _announce(f"http://{LOOPBACK}:{port}/{token}/", port)
    # On Windows, only a wait that ends now and then lets Ctrl-C through.
    while not ended.wait(0.25):
        pass
    session.stop()
    written = counted(session.counts["straightened"], "file")
    click.echo(f"The last Apply corrected {written}, {page.destination(options)}.", err=True)
    return session.counts

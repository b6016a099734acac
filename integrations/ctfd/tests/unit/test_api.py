"""The client, against answers that are not KIMO's. The browser suite has the real one."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kimo.api import Api, KimoError


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            status, body = server.answer
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

        def do_PATCH(self):
            """Hangs up without an answer."""

        def do_DELETE(self):
            self.send_response(204)
            self.send_header("Warning", r'299 - "it \"stays\", as Expired"')
            self.send_header("Warning", '299 - "second"')
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.paths, server.answer = [], (200, b"{}")
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    "answer",
    [(200, b"<html>"), (502, b"Bad Gateway"), (404, b"{}"), (404, b"[1]"), (302, b"{}")],
)
def test_an_answer_of_something_else_is_an_outage_and_is_not_followed(server, answer):
    server.answer = answer
    with pytest.raises(KimoError) as caught:
        Api(server.url, "key").template("web")
    assert (caught.value.code, caught.value.is_outage) == ("unreachable", True)
    assert server.paths == ["/api/v1/templates/web"]


@pytest.mark.parametrize("key", ["s3cret", "s3cret\nX: y", "s3cret→"])
def test_no_error_quotes_the_key(key):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(KimoError) as caught:
            Api(f"http://127.0.0.1:{closed.getsockname()[1]}", key).templates()
    assert caught.value.code == "unreachable"
    assert "s3cret" not in caught.value.message


def test_a_name_stays_one_segment_of_the_url(server):
    api = Api(server.url + "/api/v1/", "key")
    api.template("../instances?x#y")
    server.answer = (200, b"[]")
    api.instances("a&team=b", "c")
    with pytest.raises(KimoError) as caught:
        api.template("..")
    assert caught.value.code == "not_found"
    assert server.paths == [
        "/api/v1/templates/..%2Finstances%3Fx%23y",
        "/api/v1/instances?challenge=a%26team%3Db&team=c",
    ]


@pytest.mark.parametrize(
    "url", ["http://a/?", "http://a#", "http://u@a", "ftp://a", "http://[", ""]
)
def test_a_url_that_takes_no_path_is_refused(url):
    with pytest.raises(KimoError, match="must be like"):
        Api(url, "key")


@pytest.mark.parametrize("body", [b'{"status": "ok"}', b"[1]", b"null"])
def test_a_list_of_something_else_is_an_outage(server, body):
    server.answer = (200, body)
    with pytest.raises(KimoError, match="not KIMO's"):
        Api(server.url, "key").instances()


def test_after_a_lost_answer_the_deadline_shows_whether_an_extension_worked(server):
    server.answer = (200, b'{"expires_at": "2027-03-01T12:30:00Z"}')
    api = Api(server.url, "key")
    api.extend("web", {"until": "2027-03-01T12:30:00Z"})
    with pytest.raises(KimoError) as caught:
        api.extend("web", {"until": "2027-03-01T12:31:00Z"})
    assert caught.value.is_outcome_unknown


def test_warnings_are_kept_from_headers_and_from_bodies(server):
    server.answer = (200, b'{"warnings": ["third"]}')
    api = Api(server.url, "key")
    api.stop("web")
    api.instance("web")
    assert api.warnings == ['it "stays", as Expired', "second", "third"]

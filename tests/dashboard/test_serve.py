import socket
from http.client import HTTPConnection

import psutil

from tests.browser.driver import run_server


def test_a_busy_port_gets_a_clear_message(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        message = cli("--no-browser", "--port", port, status=1).stderr
    assert f"Port {port} is in use" in message and "--port" in message


def test_an_address_must_be_one(cli):
    assert "IPv4 address" in cli("--no-browser", "--address", "everyone", status=1).stderr


def request_status(name, port):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/", headers={"Host": f"{name}:{port}"})
    return connection.getresponse().status


def test_it_listens_on_loopback_alone_and_answers_only_to_its_names():
    with run_server("-m", "explorer", "--no-browser", "--host", "Room.test") as server:
        names = ("localhost", "room.test", "other.test", "localhost.other.test")
        assert [request_status(name, server.port) for name in names] == [200, 200, 403, 403]
        sockets = psutil.Process(server.process.pid).net_connections()
        assert [tuple(one.laddr) for one in sockets if one.status == "LISTEN"] == [("127.0.0.1", server.port)]

"""Our snippets in a real NGINX, where the controller's template puts them, in front of a stand-in for Spark."""

import base64
import socket
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sparkeks.model.kubernetes import ingress
from sparkeks.providers.password import PasswordProvider
from tests.model.kubernetes.support import PUBLIC, changed, free_port, program, running

CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
# Run as root, some builds ask for a group `nobody`, which Debian lacks.
user {user} {group};
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        {server}
        location / {{
            {location}
            proxy_set_header Host $host;
            proxy_pass http://127.0.0.1:{backend};
        }}
    }}
}}
"""
PASSWORD = PasswordProvider().create({}).outs["value"]


class SparkUi(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302)
        self.send_header("Location", f"http://{self.headers['Host']}/jobs/")
        self.send_header("Saw-Login", str("Authorization" in self.headers))
        self.end_headers()


@pytest.fixture(scope="module")
def get(stacks, tmp_path_factory):
    nginx, folder, port = program("nginx"), tmp_path_factory.mktemp("nginx"), free_port()
    controller = ingress.nginx_values(changed(stacks["prod"], ingress=PUBLIC).settings.ingress)["controller"]
    entries, (mount,), (volume,) = controller["config"]["entries"], controller["volumeMounts"], controller["volumes"]
    (folder / volume["secret"]["items"][0]["path"]).write_text(ingress.password_file(PASSWORD))
    backend = HTTPServer(("127.0.0.1", 0), SparkUi)
    threading.Thread(target=backend.serve_forever, daemon=True).start()
    server = entries["server-snippets"].replace(mount["mountPath"], str(folder))
    snippets = {"server": server, "location": entries["location-snippets"]}
    config = CONFIG.format(
        port=port, backend=backend.server_port, user=folder.owner(), group=folder.group(), **snippets
    )
    (folder / "nginx.conf").write_text(config)

    def get(login):
        connection, headers = HTTPConnection("127.0.0.1", port), {"Host": "spark-1.spark.example.com"}
        if login:
            headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        connection.request("GET", "/", headers=headers)
        return connection.getresponse()

    with running([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        while process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        assert process.poll() is None, "nginx did not start"
        yield get
    backend.shutdown()


@pytest.mark.parametrize("login", [None, "spark:", "spark:wrong", f"admin:{PASSWORD}"], ids=range(4))
def test_a_public_ui_refuses_all_but_the_password(get, login):
    assert get(login).status == 401


def test_the_ui_never_sees_the_password_and_its_redirects_keep_tls(get):
    response = get(f"spark:{PASSWORD}")
    assert response.getheader("Location") == "https://spark-1.spark.example.com/jobs/"
    assert response.getheader("Saw-Login") == "False"

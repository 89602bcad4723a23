"""The image's S3A and AWS SDK, with our credentials provider, against a stand-in for the Pod Identity agent."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from sparkeks.model.aws.buckets import CREDENTIALS_PROVIDERS
from sparkeks.model.runtime import LATEST_RUNTIME
from sparkeks.sandbox import tools
from sparkeks.toolchain import java

PROGRAM = """
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.s3a.auth.CredentialProviderListFactory;
import org.apache.hadoop.fs.s3a.auth.NoAuthWithAWSException;

class SignIn {
  public static void main(String[] provider) throws Exception {
    var conf = new Configuration(false);
    conf.set("fs.s3a.aws.credentials.provider", provider[0]);
    var providers = CredentialProviderListFactory.createAWSCredentialProviderList(new URI("s3a://bucket"), conf);
    for (int attempt = 0; attempt < 2; attempt++) {
      try {
        System.out.println(providers.resolveCredentials().accessKeyId());
      } catch (NoAuthWithAWSException refused) {
        System.out.println("refused");
      }
    }
  }
}
"""
KEYS = {"AccessKeyId": "of-the-pod", "SecretAccessKey": "s", "Token": "t", "Expiration": "2099-01-01T00:00:00Z"}


class LateAgent(BaseHTTPRequestHandler):
    """It fails the first request."""

    def do_GET(self):
        ready, self.server.ready = self.server.ready, True
        self.send_response(200 if ready and self.headers["Authorization"] == "token" else 404)
        self.end_headers()
        self.wfile.write(json.dumps(KEYS).encode())


def test_s3a_gets_the_pods_credentials_even_if_the_agent_is_late(tmp_path):
    import pyspark

    (jars,) = (tool for tool in tools.required() if tool.name == f"jars-{LATEST_RUNTIME.line}")
    if not (jars.installed() and java.JDK.installed()):
        pytest.skip("needs the JDK and the image's jars, as `sparkeks sandbox up` installs them")
    (tmp_path / "SignIn.java").write_text(PROGRAM)
    (tmp_path / "token").write_text("token")
    class_path = os.pathsep.join(f"{folder}/*" for folder in (jars.folder, Path(pyspark.__file__).parent / "jars"))
    provider = CREDENTIALS_PROVIDERS[2]
    command = [java.home() / "bin/java", f"-Duser.home={tmp_path}", "-cp", class_path, "SignIn.java", provider]
    with HTTPServer(("127.0.0.1", 0), LateAgent) as agent:
        agent.ready = False
        threading.Thread(target=agent.serve_forever, daemon=True).start()
        env = {
            "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"http://127.0.0.1:{agent.server_port}/v1/credentials",
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(tmp_path / "token"),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300)
        agent.shutdown()
    assert result.stdout.split() == ["refused", "of-the-pod"], result.stderr

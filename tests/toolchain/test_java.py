import ssl
from dataclasses import replace

import pytest

from sparkeks.image import maven
from sparkeks.sandbox import pki
from sparkeks.toolchain import java


@pytest.fixture
def company(tmp_path):
    """The file of a new certificate authority."""
    pki.create(tmp_path / "pki")
    return tmp_path / "pki/ca.crt"


def test_the_jdk_trusts_an_authority_that_is_named_after_it_was_installed(company, tmp_path, monkeypatch):
    def unpack(folder):
        (java.home() / "lib/security").mkdir(parents=True)

    monkeypatch.setenv("SPARKEKS_CACHE", str(tmp_path))
    monkeypatch.setattr(java, "JDK", replace(java.JDK, build=unpack))
    store, certificate = java.home() / "lib/security/jssecacerts", ssl.PEM_cert_to_DER_cert(company.read_text())
    java.variables()
    assert certificate not in store.read_bytes()
    monkeypatch.setenv("SSL_CERT_FILE", str(company))
    java.variables()
    assert certificate in store.read_bytes()


def test_an_authority_in_the_systems_folder_is_trusted(company, monkeypatch):
    (company.parent / "0123abcd.0").symlink_to(company)
    (company.parent / "4567abcd.0").symlink_to("removed.crt")
    monkeypatch.setenv("SSL_CERT_DIR", str(company.parent))
    assert ssl.PEM_cert_to_DER_cert(company.read_text()) in java.authorities()


@pytest.mark.parametrize("proxy", ["http://proxy.example:3128", "proxy.example:3128"])
def test_maven_gets_the_proxy_of_the_environment(proxy, monkeypatch):
    monkeypatch.setenv("https_proxy", proxy)
    monkeypatch.setenv("no_proxy", "localhost, .corp.example")
    found = maven.proxy_properties()
    assert (found["https.proxyHost"], found["https.proxyPort"]) == ("proxy.example", "3128")
    assert found["http.nonProxyHosts"] == "*localhost|*.corp.example"

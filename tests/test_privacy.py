"""What a download tells the hub, as seen by a stand-in for it on loopback."""

import http.server
import threading

import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _headers

import jaxgen


def test_the_hub_gets_no_telemetry_and_other_libraries_keep_their_setting(monkeypatch, tmp_path):
    requests = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.path, self.headers["user-agent"]))
            self.send_error(404)

        do_GET = do_HEAD

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
        # Telemetry names the installed frameworks.
        monkeypatch.setattr(_headers, "is_torch_available", lambda: True)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with pytest.raises(jaxgen.InputError):
                jaxgen.load("hf:owner/model")
        finally:
            server.shutdown()
    assert requests
    assert all("/owner/model/" in path and "torch" not in ua for path, ua in requests)
    assert not constants.HF_HUB_DISABLE_TELEMETRY

"""Package indexes for the real pip and uv, with small wheels that hold real shared libraries.

Every request goes to a proxy on this machine. It serves a host from a folder, and refuses any host that has none.
"""

import base64
import functools
import hashlib
import http.server
import shutil
import ssl
import subprocess
import tempfile
import threading
import zipfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .user_envs import UserEnv

HOSTS = ("index.test", "private.test", "download.pytorch.org", "data.pyg.org")
CONFIGURED = "index.test/simple"


class Wheel(UserEnv):
    """Takes files as an environment does, and packs them."""

    def __init__(self, folder):
        self.site = Path(tempfile.mkdtemp(dir=folder))

    def pack(self, folder, version=None):
        [info] = self.site.glob("*.dist-info")
        name, old = info.stem.rsplit("-", 1)
        metadata = (info / "METADATA").read_text().replace(f"Version: {old}", f"Version: {version or old}")
        shutil.rmtree(info)
        stem = f"{name}-{version or old}"
        self.write(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\n{metadata}")
        self.write(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        folder.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
            rows = [f"{stem}.dist-info/RECORD,,"]
            for path in filter(Path.is_file, self.site.rglob("*")):
                data, inside = path.read_bytes(), path.relative_to(self.site).as_posix()
                digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
                rows.append(f"{inside},sha256={digest},{len(data)}")
                wheel.writestr(inside, data)
            wheel.writestr(f"{stem}.dist-info/RECORD", "\n".join(rows) + "\n")
        return Path(wheel.filename)


@functools.cache
def _certificates():
    folder = tempfile.TemporaryDirectory(prefix="test-certificates-")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()  # noqa: SIM905
    names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)
    run = functools.partial(subprocess.run, cwd=folder.name, check=True, capture_output=True)
    run([*new, "-subj", "/CN=tests", "-keyout", "ca.key", "-out", "ca.pem", "-addext", "keyUsage=keyCertSign"])
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", names, "-addext", "basicConstraints=CA:FALSE"]
    run([*new, "-subj", "/CN=index", "-keyout", "key.pem", "-out", "cert.pem", *signed])
    return folder


class _Proxy(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass

    def do_CONNECT(self):
        self.host = self.path.partition(":")[0]
        if not (self.server.root / self.host).is_dir():
            self.send_error(502)
            return
        self.send_response(200)
        self.end_headers()
        self.request = self.server.tls.wrap_socket(self.connection, server_side=True)
        self.setup()
        self.close_connection = False

    def do_HEAD(self):
        self.do_GET(with_body=False)

    def do_GET(self, with_body=True):
        path = self.server.root / self.host / unquote(urlsplit(self.path).path).lstrip("/")
        self.server.requests.append(f"{self.host}{unquote(self.path)}")
        if path.exists() and (self.server.root / self.host / "locked").exists():
            self.send_error(401)
            return
        if not path.exists():
            self.send_error(404)
            return
        if path.is_dir():
            body = "".join(f'<a href="{self.path.rstrip("/")}/{each.name}">{each.name}</a>\n' for each in path.iterdir()).encode()  # fmt: skip
        else:
            body = path.read_bytes()
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if path.is_dir() else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if with_body else b"")


class Indexes:
    def __init__(self, folder):
        self.folder, self.root = folder, folder / "hosts"
        (self.root / CONFIGURED).mkdir(parents=True)
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Proxy)
        self.server.root, self.server.requests = self.root, []
        self.server.handle_error = lambda *arguments: None  # an installer may hang up at any time
        self.server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server.tls.load_cert_chain(f"{_certificates().name}/cert.pem", f"{_certificates().name}/key.pem")
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    @property
    def requests(self):
        return self.server.requests

    @property
    def variables(self):
        proxy, authority = f"http://127.0.0.1:{self.server.server_port}", f"{_certificates().name}/ca.pem"
        return {
            **dict.fromkeys(("https_proxy", "HTTPS_PROXY"), proxy),
            **dict.fromkeys(("PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), authority),
            **dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), f"https://{CONFIGURED}"),
            **dict.fromkeys(("PIP_FIND_LINKS", "no_proxy", "NO_PROXY"), ""),
            "PIP_CONFIG_FILE": "/dev/null",
            "UV_NO_CONFIG": "1",
            "UV_HTTP_RETRIES": "0",
            "UV_CACHE_DIR": str(self.folder / "uv-cache"),
            "XDG_CACHE_HOME": str(self.folder / "cache"),
        }

    def wheel(self):
        return Wheel(self.folder)

    def publish(self, wheel, at=CONFIGURED, version=None):
        """`at` is an index, or a page of wheels that ends in .html."""
        [info] = wheel.site.glob("*.dist-info")
        name = "" if at.endswith(".html") else info.name.partition("-")[0].replace("_", "-")
        return wheel.pack(self.root / at / name, version)

    def torch(self, version, cuda, targets, at=CONFIGURED):
        return self.publish(self.wheel().add_torch(version, cuda, targets), at, version)

    def extension(self, name, version, at=CONFIGURED, **how):
        return self.publish(self.wheel().add_extension(name, version, **how), at)

    def pure(self, name, version, *requirements, at=CONFIGURED):
        wheel = self.wheel()
        wheel.write(f"{name.replace('-', '_')}/__init__.py")
        wheel.register(name, version, metadata="".join(f"Requires-Dist: {each}\n" for each in requirements))
        return self.publish(wheel, at)

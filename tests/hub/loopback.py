"""Servers on 127.0.0.1 for tests, and among them as much of the Hub as its real client needs to upload and download."""

import base64
import hashlib
import json
import re
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN, READ_ONLY_TOKEN, USER = "token-that-writes", "token-that-reads", "you"
_REPO = r"(?P<name>[\w.-]+/[\w.-]+?)"
_API, _WEB = rf"/api/(?P<kind>model|dataset|space)s/{_REPO}", rf"/(?:(?P<kind>dataset|space)s/)?{_REPO}"


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes


@dataclass
class Reply:
    """`body` is bytes or JSON. With `cut_at`, the connection closes after that many of its bytes."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None


@contextmanager
def serving(answer):
    """Yields the address of a server that gives each `Request` to `answer`, and sends its `Reply`."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            query = {key: values[0] for key, values in parse_qs(url.query).items()}
            reply = answer(Request(self.command, unquote(url.path), query, self.headers, sent))
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            kind = "application/octet-stream" if body is reply.body else "application/json"
            self.send_response(reply.status)
            for name, value in ({"Content-Length": len(body), "Content-Type": kind} | reply.headers).items():
                if value is not None:
                    self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body[: reply.cut_at])

        do_GET = do_HEAD = do_POST = do_PUT = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def closed_port():
    """Yields an address that is reserved for us, and refuses every connection."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def ranged(content, request, headers=()):
    """All of `content`, or the part that the request asks for."""
    span = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
    if not span:
        return Reply(content, headers=dict(headers))
    start, end = int(span[1]), min(int(span[2] or len(content)), len(content) - 1)
    if start >= len(content):
        return Reply(status=416)
    return Reply(
        content[start : end + 1], 206, {**dict(headers), "Content-Range": f"bytes {start}-{end}/{len(content)}"}
    )


def _sha(content):
    return hashlib.sha1(content).hexdigest()


def _error(status, message, code=None):
    return Reply({"error": message}, status, {"X-Error-Message": message, "X-Error-Code": code})


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)  # hash -> path -> content
    branches: dict = field(default_factory=dict)

    def commit(self, files, branch="main"):
        self.branches[branch] = _sha(repr((id(self), len(self.commits))).encode())
        self.commits[self.branches[branch]] = files
        return self.branches[branch]

    def files(self, revision="main"):
        return self.commits[self.branches.get(revision, revision)]


class LoopbackHub:
    """`interfere` may answer a request in the Hub's place. `requests` holds every one that came."""

    def __init__(self):
        self.url, self.repos, self.large_files, self.requests = "", {}, {}, []
        self.interfere = lambda request: None

    def add(self, name, files, kind="model", private=False):
        self.repos[kind, name] = Repo(private)
        self.repos[kind, name].commit(files)

    def files(self, name, kind="model", revision="main"):
        return self.repos[kind, name].files(revision)

    def __call__(self, request):
        self.requests.append(request)
        if reply := self.interfere(request):
            return reply
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if request.method == "POST" and token != TOKEN and "/paths-info/" not in request.path:
            if token == READ_ONLY_TOKEN:
                return _error(403, "You don't have the rights to write here")
            return _error(401, "Invalid credentials in Authorization header")
        for pattern, action in self._routes():
            if found := re.fullmatch(pattern, request.path):
                return self._run(action, request, found.groupdict(), token)
        return _error(404, "No such route")

    def _routes(self):
        return (
            (r"/api/repos/create", self._create),
            (r"/api/validate-yaml", lambda request: Reply({})),
            (r"/large/(?P<oid>\w+)", self._receive),
            (rf"{_API}(?:/revision/(?P<revision>.+))?", self._info),
            (rf"{_API}/tree/(?P<revision>[^/]+)/?(?P<below>.*)", self._tree),
            (rf"{_API}/paths-info/(?P<revision>.+)", self._paths_info),
            (rf"{_API}/branch/(?P<branch>.+)", self._branch),
            (rf"{_API}/preupload/(?P<revision>.+)", self._preupload),
            (rf"{_API}/commit/(?P<revision>.+)", self._commit),
            (rf"{_WEB}\.git/info/lfs/objects/batch", self._batch),
            (rf"{_WEB}/resolve/(?P<revision>[^/]+)/(?P<path>.+)", self._resolve),
        )

    def _run(self, action, request, parts, token):
        if "name" not in parts:
            return action(request, **parts)
        kind, name = parts.pop("kind") or "model", parts.pop("name")
        repo = self.repos.get((kind, name))
        if repo is None or (repo.private and token not in (TOKEN, READ_ONLY_TOKEN)):
            return _error(404, "Repository not found", "RepoNotFound")
        if "revision" in parts:
            parts["revision"] = parts["revision"] or "main"
            if parts["revision"] not in (*repo.branches, *repo.commits):
                return _error(404, "Revision not found", "RevisionNotFound")
        request.repo_name, request.repo_url = name, self._address(kind, name)
        return action(request, repo, **parts)

    def _address(self, kind, name):
        return f"{self.url}/{'' if kind == 'model' else f'{kind}s/'}{name}"

    def _create(self, request):
        asked = json.loads(request.body)
        kind, name = asked.get("type", "model"), f"{asked['organization'] or USER}/{asked['name']}"
        if (kind, name) in self.repos:
            return Reply({"error": "You already created this repo", "url": self._address(kind, name)}, 409)
        self.add(name, {".gitattributes": b""}, kind, asked.get("visibility") == "private")
        return Reply({"url": self._address(kind, name)})

    def _info(self, request, repo, revision):
        siblings, sha = [{"rfilename": path} for path in repo.files(revision)], repo.branches.get(revision, revision)
        return Reply({"id": request.repo_name, "sha": sha, "private": repo.private, "siblings": siblings})

    def _entries(self, files):
        folders = {path.rpartition("/")[0] for path in files} - {""}
        return [{"type": "directory", "path": path, "oid": _sha(path.encode())} for path in sorted(folders)] + [
            {"type": "file", "path": path, "size": len(content), "oid": _sha(content)}
            for path, content in files.items()
        ]

    def _tree(self, request, repo, revision, below):
        deep = request.query.get("recursive", "").lower() == "true"
        parents = ((entry, entry["path"].rpartition("/")[0]) for entry in self._entries(repo.files(revision)))
        entries = [entry for entry, parent in parents if parent == below or (deep and parent.startswith(below))]
        return Reply(entries) if entries else _error(404, "Entry not found", "EntryNotFound")

    def _paths_info(self, request, repo, revision):
        is_json = "json" in request.headers["Content-Type"]
        paths = (json.loads(request.body) if is_json else parse_qs(request.body.decode()))["paths"]
        return Reply([entry for entry in self._entries(repo.files(revision)) if entry["path"] in paths])

    def _branch(self, request, repo, branch):
        repo.branches.setdefault(branch, repo.branches["main"])
        return Reply({})

    def _preupload(self, request, repo, revision):
        paths = [file["path"] for file in json.loads(request.body)["files"]]
        modes = {path: "lfs" if path.endswith((".safetensors", ".parquet")) else "regular" for path in paths}
        return Reply({"files": [{"path": path, "uploadMode": modes[path], "shouldIgnore": False} for path in paths]})

    def _batch(self, request, repo):
        objects = json.loads(request.body)["objects"]
        for item in objects:
            if item["oid"] not in self.large_files:
                item["actions"] = {"upload": {"href": f"{self.url}/large/{item['oid']}"}}
        return Reply({"transfer": "basic", "objects": objects})

    def _receive(self, request, oid):
        if hashlib.sha256(request.body).hexdigest() != oid:
            return _error(400, "The content does not match its hash")
        self.large_files[oid] = request.body
        return Reply()

    def _commit(self, request, repo, revision):
        files = dict(repo.files(revision))
        for line in map(json.loads, request.body.splitlines()):
            key, value = line["key"], line["value"]
            if key == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                files[value["path"]] = self.large_files[value["oid"]]
            elif key == "deletedFile":
                del files[value["path"]]
        sha = repo.commit(files, "refs/pr/1" if "create_pr" in request.query else revision)
        pull = f"{request.repo_url}/discussions/1"
        return Reply({"commitUrl": f"{request.repo_url}/commit/{sha}", "commitOid": sha, "pullRequestUrl": pull})

    def _resolve(self, request, repo, revision, path):
        content = repo.files(revision).get(path)
        commit = {"X-Repo-Commit": repo.branches.get(revision, revision)}
        if content is None:
            missing = _error(404, "Entry not found", "EntryNotFound")
            missing.headers.update(commit)  # with which the client notes that this commit has no such file
            return missing
        return ranged(content, request, {"ETag": f'"{_sha(content)}"'} | commit)

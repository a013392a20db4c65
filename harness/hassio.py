"""Stand-ins for Home Assistant: its Supervisor's API, and an nginx that does what ingress does."""

import asyncio
import shutil
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from aiohttp import web

from harness.daemon import until
from harness.rtsp import free_port

TOKEN = "the-add-on-s-own-token"
PREFIX = "/api/hassio_ingress/Zm9v-YmFy_"


def user(name, group, is_owner=False, is_active=True):
    return {"id": name, "group_ids": [group], "is_owner": is_owner, "is_active": is_active}


@contextmanager
def supervisor(address, port):
    """Gives its `users`, and its `mqtt` service or None, for a test to change."""
    users = [user("admin", "system-admin"), user("guest", "system-users")]
    state = SimpleNamespace(users=users, mqtt=None)

    async def mqtt(request):
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise web.HTTPUnauthorized
        if not state.mqtt:
            return web.json_response({"result": "error"}, status=400)
        return web.json_response({"result": "ok", "data": state.mqtt})

    async def core(request):
        await (line := web.WebSocketResponse()).prepare(request)
        await line.send_json({"type": "auth_required"})
        if await line.receive_json() != {"type": "auth", "access_token": TOKEN}:
            await line.send_json({"type": "auth_invalid"})
            return line
        await line.send_json({"type": "auth_ok"})
        assert (await line.receive_json())["type"] == "config/auth/list"
        await line.send_json({"id": 1, "type": "result", "success": True, "result": state.users})
        return line

    app = web.Application()
    app.add_routes([web.get("/services/mqtt", mqtt), web.get("/core/websocket", core)])
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, address, port).start())
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
    try:
        yield state
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.run_until_complete(runner.cleanup())
        loop.close()


@contextmanager
def ingress(folder, source, add_on):
    """Gives a URL at which `/as/USER` logs in, and shows the add-on in a frame."""
    if not (program := shutil.which("nginx")):
        pytest.skip("needs nginx on PATH")
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid pid; events {{}}
        http {{
          access_log off; {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
          server {{
            listen 127.0.0.1:{port};
            location ~ ^/as/(.+) {{
              default_type text/html;
              add_header Set-Cookie "ingress_session=$1; Path={PREFIX}/; SameSite=Strict";
              return 200 '<iframe src="{PREFIX}/" style="width: 98%; height: 95vh"></iframe>';
            }}
            location {PREFIX}/ {{
              if ($cookie_ingress_session = "") {{ return 401; }}
              proxy_pass http://{add_on}/;
              proxy_bind {source};
              proxy_http_version 1.1;
              proxy_request_buffering off;
              client_max_body_size 0;
              proxy_set_header Host homeassistant.example.org;
              proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
              proxy_set_header X-Forwarded-Host $http_host;
              proxy_set_header X-Ingress-Path {PREFIX};
              proxy_set_header X-Remote-User-Id $cookie_ingress_session;
              add_header X-Frame-Options SAMEORIGIN;
            }}
          }}
        }}""")
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            until((folder / "pid").exists, "nginx")
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()

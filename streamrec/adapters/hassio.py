"""Home Assistant's Supervisor, for when streamrec runs as its add-on."""

import json
import os
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from urllib.parse import quote

from streamrec.errors import StreamrecError, explained

# Both are fixed, on a network that exists only inside Home Assistant's machine.
SUPERVISOR = "172.30.32.2"
HOST = "172.30.32.1"  # where the Supervisor finds an add-on that uses the host's network
PORT = 80  # of the Supervisor's API
TIMEOUT_S = 5.0


def token() -> str:
    """Empty unless this is the add-on. Home Assistant gives one to terminals and editors too."""
    return os.environ.get("SUPERVISOR_TOKEN", "") if os.environ.get("STREAMREC_ADD_ON") else ""


def broker() -> str | None:
    """The URL of the MQTT broker that another add-on provides, with its login."""
    try:
        with closing(HTTPConnection(SUPERVISOR, PORT, timeout=TIMEOUT_S)) as line:
            line.request("GET", "/services/mqtt", headers={"Authorization": f"Bearer {token()}"})
            answer = line.getresponse()
            body = answer.read()
    except (OSError, HTTPException) as error:
        raise StreamrecError(f"the Supervisor does not answer: {explained(error)}") from None
    if answer.status == HTTPStatus.BAD_REQUEST:
        return None
    if answer.status != HTTPStatus.OK:
        raise StreamrecError(f"the Supervisor does not tell its broker (status {answer.status})")
    service = json.loads(body)["data"]
    user, password = (quote(service.get(key, ""), safe="") for key in ("username", "password"))
    login = f"{user}:{password}@" if user else ""
    return (
        f"{'mqtts' if service.get('ssl') else 'mqtt'}://{login}{service['host']}:{service['port']}"
    )

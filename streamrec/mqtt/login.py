"""Connects to a broker and logs in, or says why it cannot without showing the password."""

import secrets
import ssl
from queue import Empty, SimpleQueue

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from streamrec.adapters import hassio
from streamrec.adapters.credentials import passwords, tls_context
from streamrec.config.network import Mqtt
from streamrec.errors import StreamrecError
from streamrec.mqtt.topics import OFFLINE

KEEPALIVE_S = 30  # a broker publishes the will of a client that is silent for 1.5 times this
ANSWER_TIMEOUT_S = 10.0


class _Client(Client):
    def loop_forever(self, timeout: float = KEEPALIVE_S / 6, **options: bool) -> MQTTErrorCode:  # type: ignore[override]
        """Traffic wakes the thread, so paho's wake-up every second is not needed."""
        return super().loop_forever(timeout, **options)


def try_login(settings: Mqtt) -> None:
    """With an id of its own and no will, so that a daemon that is running notices nothing."""
    client = connect(settings, f"streamrec-{secrets.token_hex(6)}")
    client.disconnect()
    client.loop_stop()


def connect(settings: Mqtt, client_id: str, will_topic: str = "") -> Client:
    """A client that is logged in, and whose own thread connects again when it must."""
    if hassio.token() and settings.address == Mqtt().address:
        settings = _from_the_supervisor(settings)
    for password in passwords(settings.address.password, settings.password_file):
        client = _client(settings, client_id, will_topic, password)
        answer = _log_in(client, settings)
        if answer is not None and not answer.is_failure:
            return client
        client.disconnect()  # which also ends its thread
    if answer is None:
        hint = "" if settings.address.tls else " If it expects TLS, write mqtts://."
        raise StreamrecError(f"{settings.address} did not answer as an MQTT broker.{hint}")
    raise StreamrecError(
        f"{settings.address} refused the login ({answer}). Check the user and the password."
    )


def _from_the_supervisor(settings: Mqtt) -> Mqtt:
    if not (url := hassio.broker()):
        raise StreamrecError(
            'Home Assistant has no broker. Start its Mosquitto add-on, or name one in "broker".'
        )
    return settings.model_copy(update={"broker": url})


def _client(settings: Mqtt, client_id: str, will_topic: str, password: str) -> Client:
    # With the same id each time, a dead connection's will cannot come after our next "online".
    client = _Client(CallbackAPIVersion.VERSION2, client_id=client_id)
    if will_topic:
        client.will_set(will_topic, OFFLINE, qos=1, retain=True)
    client.reconnect_delay_set(1, 4)
    if settings.address.user:
        client.username_pw_set(settings.address.user, password or None)
    if settings.address.tls:
        client.tls_set_context(tls_context(settings.ca_file))
    return client


def _log_in(client: Client, settings: Mqtt) -> ReasonCode | None:
    address = settings.address
    answers: SimpleQueue[ReasonCode | None] = SimpleQueue()
    client.on_connect = lambda _client, _data, _flags, reason, _more: answers.put(reason)
    client.on_disconnect = lambda *_: answers.put(None)
    try:
        client.connect(address.host, address.port, KEEPALIVE_S)
    except ssl.SSLCertVerificationError as error:
        raise StreamrecError(
            f"{address} is not trusted: {error.verify_message.rstrip('.')}. "
            'Use the host name in its certificate, and set "ca_file" to the one that signed it.'
        ) from None
    except OSError as error:
        raise StreamrecError(f"cannot reach {address}: {error.strerror or error}") from None
    client.loop_start()
    try:
        return answers.get(timeout=ANSWER_TIMEOUT_S)
    except Empty:
        return None

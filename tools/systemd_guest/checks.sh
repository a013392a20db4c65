#!/bin/bash
# Follows docs/systemd.md as root in the guest, and stops at the first fact that does not hold.
set -Eeu
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl -n 60 -u "streamrec*"' ERR

payload=/mnt/payload
config=/etc/streamrec/streamrec.yaml
subscribe=(streamrec events --config /etc/streamrec/subscriber.yaml)

ok() { printf 'ok  %4d s  %s\n' "$SECONDS" "$*"; }
as() { setpriv --reuid "$1" --regid "$1" --init-groups --reset-env "${@:2}"; }
property() { systemctl show --value --property "$1" streamrec; }
logged() { journalctl -u streamrec -o cat "${@:2}" | grep "$1"; }
restarted() { [[ $(property NRestarts) == 1 && $(property ActiveState) == active ]]; }
watching() { streamrecctl status | grep -w "$1" | grep -w up; }
heard() { eventually grep -m 1 "$1" /tmp/events; }
refused() { if "${@:2}" &>/tmp/refusal; then false; else grep "$1" /tmp/refusal; fi; }

eventually() {
    local deadline=$((SECONDS + 90))
    until "$@"; do
        ((SECONDS < deadline))
        sleep 2
    done
}

install_it() {
    useradd --create-home --user-group ada
    useradd --create-home --user-group eve
    sudo /opt/streamrec/bin/streamrec service --install
    sudo install -D -m 644 -t /var/cache/streamrec/models "$payload"/*.{onnx,pth,xml,bin}
    sudo streamrecctl models
    ok "installed, with $(systemctl --version | head -n 1) and $(python3 --version)"
}

start_it_with_no_secret() {
    echo "  desk: /dev/video0" >>$config
    sudo streamrecctl enroll Ada "$payload/000.jpg"
    sudo streamrecctl check
    sudo systemctl enable --now streamrec
    eventually watching desk
    sudo systemctl disable --now streamrec
    sudo systemctl start streamrec@matcher
    sudo systemctl stop streamrec@matcher
    sudo streamrecctl forget Ada
    sed -i '/desk:/d' $config
    ok "with no secret, streamrecctl and both units start, and the webcam is read"
}

configure_it() {
    python3 "$payload/camera.py" 'viewer:p#ss@word' "$payload"/*.jpg 2>/dev/null &
    camera=$!
    echo 'p#ss@word' >/etc/streamrec/secrets/door
    cat >>$config <<END
  door:
    source: http://viewer@127.0.0.1:8000/
    password_file: /run/streamrec-credentials/secret_door
END
    sed -i '1i history: 7d' $config  # the cameras stay last, so that more can be appended
    chmod 700 /home/ada
    install -o ada -m 600 "$payload/060.jpg" '/home/ada/Carl $HOME.jpg'
    (cd /home/ada && streamrecctl enroll Carl 'Carl $HOME.jpg' 2>&1 | grep "Enrolled Carl")
    ok "enrolled from a closed home folder"
    streamrecctl check
    ok "check logged in to the camera before the service had started"
}

start_it() {
    usermod --append --groups streamrec-events ada
    as ada "${subscribe[@]}" >>/tmp/events &
    systemctl enable --now streamrec
    [[ $(stat -c %U "/proc/$(property MainPID)") == streamrec ]]
    heard '"identified".*"Carl"'
    streamrecctl status
    ok "it runs as its own user, and a user in the group was told who is in view"
    refused "not allowed to subscribe" as eve "${subscribe[@]}"
    ok "a user outside the group is refused"
    for closed in /var/lib/streamrec/people{,.history}.db /run/streamrec/events.d/{crops-1,matcher.tap} \
        $config /etc/streamrec/secrets/door /run/credentials/streamrec.service/secret_door; do
        [[ -e $closed ]]
        refused "Permission denied" as ada cat $closed
    done
    ok "a subscriber reaches no gallery, history, crops, config or password"
}

reload_it() {
    local door
    door=$(pgrep -x "capture door")
    echo "  desk: /dev/video0" >>$config
    systemctl reload streamrec
    heard '"camera": "desk".*"up": true'
    ok "a reload added the webcam"
    sed -i '/desk:/d' $config
    systemctl reload streamrec
    heard '"camera": "desk".*"up": false'
    echo "camras:" >>$config
    refused "failed" systemctl reload streamrec
    eventually logged 'unknown key "camras"'
    sed -i '/camras:/d' $config
    [[ $(pgrep -x "capture door") == "$door" && $(property NRestarts) == 0 ]]
    ok "a reload removed it and a bad config was refused, without disturbing the other camera"
}

freeze_it() {
    kill -STOP "$(property MainPID)" "$camera"  # a minute of faces is slow to emulate
    sleep 1
    : >/tmp/events
    eventually restarted
    kill -CONT "$camera"
    logged "Watchdog timeout"
    heard '"identified".*"Carl"'
    ok "the watchdog restarted a frozen daemon, and the subscriber carried on"
}

stop_it() {
    local track
    track=$(as ada "${subscribe[@]}" --now | grep -Eo '"track": "[^"]+"')
    systemctl stop streamrec
    [[ $(property Result) == success ]]
    heard "\"left\".*$track"
    journalctl --quiet --output export >/tmp/journal
    if grep -a 'p#ss' /tmp/journal; then false; fi
    ok "it stopped cleanly and ended the open track; the journal holds no password"
    streamrecctl visits --json | grep '"name": "Carl".*"has_snapshot": true'
    ok "the history has the visits, with their pictures"
}

split_it() {
    streamrec keys /etc/streamrec/secrets/core
    echo mqtt://127.0.0.1/phone >/etc/streamrec/secrets/notify
    cat >>$config <<END
hosts:
  secret_key: /run/streamrec-credentials/secret_core.key_secret
  estimators: ["tcp://127.0.0.1:7001"]
  matcher: "tcp://127.0.0.1:7002"
web: true
metrics: true
mqtt: 127.0.0.1
notify: {urls_file: /run/streamrec-credentials/secret_notify}
END
    : >/tmp/events
    systemctl start streamrec@{matcher,estimator}
    mosquitto_sub -t streamrec/event/identified >/tmp/mqtt &
    mosquitto_sub -t phone >/tmp/phone &
    systemctl start streamrec@capture
    heard '"identified".*"Carl"'
    systemctl stop streamrec@capture
    streamrecctl status | grep '^matcher .* running'
    ok "each role ran under its own unit, over TCP with keys, and outlived another's stop"
}

try_the_extras() {
    eventually grep -m 1 Carl /tmp/mqtt
    eventually grep -m 1 Carl /tmp/phone
    curl -sS http://127.0.0.1:9478/metrics | grep '^streamrec_up 1'
    curl -sS --fail-with-body --oauth2-bearer "$(streamrecctl web --token </dev/null)" \
        -F name=Carl -F "file=@$payload/010.jpg" -w '\n' http://127.0.0.1:8750/api/people
    ok "MQTT, a notification, the metrics and an enrolment through the web page work"
}

remove_it() {
    sudo systemctl disable --now streamrec streamrec@{matcher,estimator}
    sudo rm -r /opt/streamrec /etc/streamrec /var/{lib,cache}/streamrec /usr/local/bin/streamrec{,ctl} \
        /etc/systemd/system/streamrec{,@}.service /etc/{sysusers,tmpfiles}.d/streamrec.conf
    sudo userdel streamrec
    sudo groupdel streamrec-events
    ok "removed"
}

install_it
start_it_with_no_secret
configure_it
start_it
reload_it
freeze_it
stop_it
split_it
try_the_extras
remove_it
echo "Every check passed."

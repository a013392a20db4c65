#!/bin/sh
# Runs a command, with the name and the camera as its last two arguments, when someone is named.
# It does so once in a visit, however often they turn away and back.
# Usage: on_arrival.sh notify-send --
: "${1:?name a command to run}"

# No name holds a line break, and the quotes keep one that looks like code from being run.
streamrec events --type identified --type exited |
    jq --null-input --unbuffered --raw-output '
        foreach inputs as $event ({};
            .is_new = ($event.type == "identified" and .named[$event.visit_key] != $event.person)
            | if $event.type == "exited" then del(.named[$event.visit_key])
              else .named[$event.visit_key] = $event.person end;
            select(.is_new) | $event.name, $event.camera)' |
    while IFS= read -r name && IFS= read -r camera; do
        "$@" "$name" "$camera" </dev/null
    done

# An example config. Only `cameras` is needed; docs/configuration.md explains every key.
# Lines such as "#key: value" show a setting that is off: remove the # to use it.
# Relative paths start at this file's folder. If it holds a password: chmod 600.

cameras:
  # A URL. The password may be typed as it is.
  door: rtsp://user:password@192.0.2.10/stream

  # A local camera: its number, or a path that stays the same when it is plugged in again.
  #desk: 0
  #hall: /dev/v4l/by-id/usb-Example_Webcam-video-index0

  # A file, played at its own pace, to try things out.
  #rehearsal: {source: clip.mp4, loop: true}

  # Areas are [left, top, right, bottom] or a list of [x, y] corners, as shares of the frame.
  #lounge:
  #  source: rtsp://viewer@192.0.2.11/stream
  #  password_file: lounge.password
  #  zones: [[0, 0, 0.6, 1]]          # watch only here
  #  masks: [[0.1, 0.2, 0.3, 0.45]]   # but not the television
  #  min_face: 40                     # pixels wide

# Who is enrolled.
#gallery: people.db

# Where programs subscribe: a socket's path, or tcp://127.0.0.1:PORT.
#events: events.sock

# neural, or classic, which needs no models but knows people only in familiar light.
#recogniser: neural

# The share of strangers' visits that may get a name. A smaller one is stricter.
# In its place, `streamrec calibrate` can choose a `threshold` from your own clips.
# These apply only to the recogniser above.
#matching:
#  distance: weighted
#  false_name_rate: 0.001

# Remember visits for a week, with pictures, those of strangers too.
#history: 7d

# A web page on http://127.0.0.1:8750. `streamrec web` prints the link.
#web: true

# Presence for Home Assistant and other MQTT clients.
#mqtt: mqtt://localhost

# Tell a phone who has come, with a picture. Any URL that Apprise knows will do.
#notify: ntfys://ntfy.example.org/front-door

# Prometheus metrics on http://127.0.0.1:9478/metrics.
#metrics: true

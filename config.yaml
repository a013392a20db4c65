# The manifest of the Home Assistant add-on. It is here because the Supervisor builds the image from
# the manifest's own folder. For an example of streamrec's config, see config/streamrec.yaml.
name: streamrec
version: 0.3.0
slug: streamrec
description: Tells Home Assistant who is in view of your cameras
arch: [aarch64, amd64]
init: false # the image has its own
timeout: 30
tmpfs: true
host_network: true # cameras are found by multicast
ingress: true
ingress_port: 8750
ingress_stream: true # or the Supervisor would hold each upload in memory, and refuse large ones
panel_icon: mdi:face-recognition
homeassistant_api: true # only to ask which users are administrators
services: ["mqtt:want"]
map:
  - {type: app_config, read_only: false}
backup: cold # a copy of a database that is being written may not open
environment:
  STREAMREC_ADD_ON: "1"
  STREAMREC_CONFIG: /config/streamrec.yaml

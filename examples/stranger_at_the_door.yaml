blueprint:
  name: Stranger at the door
  description: >-
    Notifies a phone when streamrec sees a face that is nobody enrolled. It stays quiet until that
    camera has seen no stranger for streamrec's stranger_hold.
  domain: automation
  input:
    stranger:
      name: Camera
      description: The camera's Stranger sensor.
      selector:
        entity:
          filter: {integration: mqtt, domain: binary_sensor, device_class: occupancy}
    notify_action:
      name: Notification action
      description: For the companion app, notify.mobile_app_ and the name of the phone.
      selector:
        text:
    snapshot:
      name: Picture
      description: The camera's Snapshot, which streamrec offers if mqtt.snapshots is on.
      default: ""
      selector:
        entity:
          filter: {integration: mqtt, domain: image}
    message:
      name: Message
      default: A stranger is at the door.
      selector:
        text:
    wait:
      name: Wait
      description: Someone who is recognised within this time raises no alarm.
      default: 2
      selector:
        number: {min: 0, max: 30, unit_of_measurement: s}

variables:
  snapshot: !input snapshot

triggers:
  - trigger: state
    entity_id: !input stranger
    from: "off"  # and not from unavailable, as when the camera reconnects
    to: "on"
    for:
      seconds: !input wait

actions:
  - action: !input notify_action
    data:
      message: !input message
      data: "{{ {'image': '/api/image_proxy/' ~ snapshot} if snapshot else {} }}"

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
    media_folder:
      name: Media folder
      description: >-
        Where the pictures are saved for the phone to fetch. This must be Home Assistant's "local"
        media folder. It comes to hold up to 60 pictures for each camera.
      default: /media
      selector:
        text:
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

mode: restart

variables:
  snapshot: !input snapshot
  media_folder: !input media_folder
  # The Snapshot's state is its time. An older one would show an earlier visitor.
  has_picture: "{{ snapshot != '' and as_timestamp(states(snapshot), 0) > now().timestamp() - 10 }}"
  # Home Assistant cannot delete files, so the names come round again.
  file: "streamrec/{{ snapshot }}-{{ now().second }}.jpg"

triggers:
  - trigger: state
    entity_id: !input stranger
    from: "off"  # and not from unavailable, as when the camera reconnects
    to: "on"

actions:
  # Saved at once, since the Snapshot may show a later visitor by the time that the phone fetches it.
  - if: "{{ has_picture }}"
    then:
      - action: image.snapshot
        continue_on_error: true
        target:
          entity_id: "{{ snapshot }}"
        data:
          filename: "{{ media_folder }}/{{ file }}"
  - delay:
      seconds: !input wait
  - condition: state
    entity_id: !input stranger
    state: "on"
  - action: !input notify_action
    data:
      message: !input message
      # Without ttl and priority, a sleeping Android phone stays silent until it is woken.
      data: >-
        {{ dict({'image': '/media/local/' ~ file} if has_picture else {}, ttl=0, priority='high') }}

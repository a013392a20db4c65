# docs/container.md explains each choice.
services:
  streamrec:
    build: .
    image: streamrec
    pull_policy: build
    container_name: streamrec
    restart: unless-stopped
    network_mode: host # cameras are found by multicast
    volumes:
      - data:/data
      - /etc/localtime:/etc/localtime:ro
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges]
    stop_grace_period: 30s

volumes:
  data:

# docs/container.md says how to use this image, and how Home Assistant builds its add-on from it.
ARG BASE=debian:trixie-slim

FROM $BASE AS runtime
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates python3 tini tzdata \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb \
    && useradd --uid 1000 --user-group --home-dir /tmp streamrec \
    && install -d -o streamrec -g streamrec /data
ENV STREAMREC_MODELS=/opt/streamrec/models

FROM runtime AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip
ARG PIP_CERT PIP_INDEX_URL PIP_DEFAULT_TIMEOUT
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY systemd systemd
COPY streamrec streamrec
RUN python3 -m venv --without-pip /opt/streamrec \
    && pip --python /opt/streamrec install --no-cache-dir --only-binary :all: \
        '.[web,mqtt,notify,metrics]'
COPY container/trim.py ./
# Models that are mounted at /tmp/models are not downloaded.
RUN /opt/streamrec/bin/streamrec models /tmp/models \
    && cp -r /tmp/models "$STREAMREC_MODELS" \
    && /opt/streamrec/bin/python -I trim.py

FROM runtime
# This is a link to UTC, whose own file a mount of the host's time zone would cover.
RUN rm /etc/localtime
COPY --from=build /opt/streamrec /opt/streamrec
COPY --chmod=755 container/streamrec /usr/local/bin/
ENV STREAMREC_CONFIG=/data/streamrec.yaml XDG_DATA_HOME=/data HOME=/tmp
VOLUME /data
WORKDIR /data
EXPOSE 8750
# Only Home Assistant sets BUILD_ARCH. Its folders belong to root, so there container/streamrec
# starts as root, and changes to this user once it has given them away.
ARG BUILD_ARCH
ARG FIRST_USER=${BUILD_ARCH:+0}
USER ${FIRST_USER:-1000:1000}
HEALTHCHECK --start-period=2m --interval=1m CMD streamrec status >/dev/null 2>&1
ENTRYPOINT ["streamrec"]
CMD ["setup", "--host", "0.0.0.0"]

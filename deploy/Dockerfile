# Build from the repository's root: docker build -f deploy/Dockerfile -t agentdiff:0.1.0 .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv --without-pip /opt/agentdiff \
    && python -m pip --python /opt/agentdiff/bin/python install --no-cache-dir \
        --constraint /source/requirements.lock /source \
    && find /opt/agentdiff -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim
COPY --from=build /opt/agentdiff /opt/agentdiff
RUN useradd --uid 10001 --user-group --no-create-home agentdiff \
    && install --directory --owner=10001 --group=10001 --mode=0700 /data
USER 10001:10001
WORKDIR /data
# Listening on every interface makes `serve` and `ui` ask for AGENTDIFF_TOKEN, or --allow-anonymous.
ENV PATH=/opt/agentdiff/bin:$PATH \
    AGENTDIFF_HOST=0.0.0.0 \
    AGENTDIFF_STORE=/data/store \
    AGENTDIFF_LOG_FORMAT=json \
    XDG_CACHE_HOME=/tmp/cache
VOLUME /data
EXPOSE 4317 4318 8000
ENTRYPOINT ["agentdiff"]
CMD ["serve"]

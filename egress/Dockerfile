# The egress proxy. It holds an app's credentials, so it has an image of its own with nothing else in it.
# BASE is any image with Python 3.12 or later and its venv module.
ARG BASE=python:3.12-slim
FROM ${BASE}
COPY requirements.txt /opt/egress/
# A read-only root cannot cache bytecode, and slim images ship their standard library without it.
RUN python -m venv /opt/egress \
    && /opt/egress/bin/pip install --no-cache-dir -r /opt/egress/requirements.txt \
    && python -m compileall -q -x '/(tests?|site-packages)/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY threadyard_egress/*.py /app/threadyard_egress/
# By default glibc maps and unmaps the memory for each read from a socket.
ENV PATH=/opt/egress/bin:$PATH MALLOC_MMAP_THRESHOLD_=4194304 MALLOC_TRIM_THRESHOLD_=16777216
WORKDIR /app
USER 1000:1000
CMD ["python", "-m", "threadyard_egress"]

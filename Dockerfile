# `api` also migrates, `worker` is for the CPU unless built with the CUDA arguments, `client` is the command line
# alone, and `sync-writes` prepares SeaweedFS's volume.

FROM python:3.11.14-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
RUN useradd --uid 10001 --create-home reinforced
WORKDIR /src
# With no code beside them these install dependencies only, so an edit to the code keeps those layers.
COPY pyproject.toml constraints.txt LICENSE ./
RUN touch README.md


FROM base AS sync-writes
COPY deploy/sync-writes /usr/local/bin/
CMD ["sync-writes", "/data"]


FROM base AS wheel
COPY . .
RUN pip wheel --no-deps --wheel-dir /dist .


FROM base AS client
COPY --from=wheel /dist /dist
RUN pip install --constraint constraints.txt /dist/*.whl
USER 10001
WORKDIR /home/reinforced
ENTRYPOINT ["reinforced"]


FROM base AS api
RUN pip install --constraint constraints.txt '.[api]'
COPY --from=wheel /dist /dist
RUN pip install --no-deps --force-reinstall /dist/*.whl
USER 10001
WORKDIR /home/reinforced
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=10s --start-period=1m \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["reinforced", "api", "--host", "0.0.0.0"]


FROM base AS worker
# MuJoCo draws its replays with OSMesa.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libosmesa6 \
    && rm -rf /var/lib/apt/lists/*
# For a GPU: TORCH_BUILD=cu130 and EXTRAS=box2d,mujoco,cuda.
ARG TORCH_BUILD=cpu
ARG EXTRAS=box2d,mujoco
RUN pip install --constraint constraints.txt --no-deps --index-url https://download.pytorch.org/whl/$TORCH_BUILD torch
RUN pip install --constraint constraints.txt ".[worker,$EXTRAS]"
COPY --from=wheel /dist /dist
RUN pip install --no-deps --force-reinstall /dist/*.whl
COPY deploy/worker_health.py /usr/local/bin/
USER 10001
WORKDIR /home/reinforced
# The kernels are cached by CPU model. On another model a worker compiles them again as it starts.
ENV NUMBA_CACHE_DIR=/home/reinforced/kernels
RUN python -m reinforced.agent.warmup
HEALTHCHECK --interval=30s --timeout=20s --start-period=5m CMD ["python", "/usr/local/bin/worker_health.py"]
CMD ["reinforced", "worker"]

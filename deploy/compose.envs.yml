# Mounts your own environments into the workers. Set both variables in .env.
x-envs: &envs
  environment:
    PYTHONPATH: /envs
    REINFORCED_ENV_MODULES: ${REINFORCED_ENV_MODULES:?name the modules that register your environments}
  volumes:
    - type: bind
      source: ${REINFORCED_ENV_DIR:?name the folder that holds your modules}
      target: /envs
      read_only: true

services:
  worker: *envs
  worker-gpu: *envs

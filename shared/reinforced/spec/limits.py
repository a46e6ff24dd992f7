"""The most that one job may ask for. Each is far above real use."""

MAX_LAYERS = 8
MAX_WIDTH = 2048
MAX_PARAMETERS = 20_000_000
MAX_ENVS = 262_144
MAX_GYMNASIUM_ENVS = 1024  # each one is a Python object, and often a physics engine
MAX_BATCH_BYTES = 4 * 2**30
MAX_EPISODE_STEPS = 10_000_000
MAX_STEPS = 10**12
MAX_SECONDS = 7 * 24 * 3600
MAX_EVALUATION_EPISODES = 1_000_000
MAX_SEED = 2**32 - 1
MAX_TAGS = 32
MAX_KWARG_ITEMS = 64
MAX_TEXT = 200

TINY = {"env": "CartPole-v1", "stop": {"max_steps": 4096}, "evaluation": {"episodes": 5}}
TINY_FLAGS = "CartPole-v1 --max-steps 4096 --evaluation-episodes 5"

ENDLESS = {"env": "CartPole-v1", "stop": {"max_steps": 10**11}}

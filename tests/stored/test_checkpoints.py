"""Old checkpoints go on as they did in the release that wrote them, whose next updates lie beside them."""

import json
from pathlib import Path

import pytest

from reinforced.agent.survey import complete
from reinforced.agent.trainer import Trainer

SAVED = sorted(Path(__file__).parent.glob("checkpoints/*.safetensors"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_an_old_checkpoint_goes_on_as_it_would_have(path):
    record = json.loads(path.with_suffix(".json").read_text())
    with Trainer(complete(record["spec"])) as run:
        run.restore(path.read_bytes())
        assert "policy.onnx" in run.artifacts()
        for expected, update in zip(record["next_updates"], run.train(), strict=False):
            found = {name: getattr(update.metrics, name) for name in expected}
            assert found == {
                name: value and pytest.approx(value, 1e-3, 1e-5) for name, value in expected.items()
            }
        assert update.metrics.update == 6

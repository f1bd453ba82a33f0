import json
from contextlib import ExitStack

import pytest

from fixtures.scripted_model import ScriptedModel
from tests.runners.agents.driving import Conversation


@pytest.fixture
def converse(tmp_path):
    """Starts a scripted model and a conversation with it. `bodies()` gives the model's requests, as text."""
    with ExitStack() as stack:

        def start(cli, script, **settings):
            model = stack.enter_context(ScriptedModel(script))
            agent, build = cli.split("/")
            talk = Conversation(tmp_path / str(model.server_port), agent, build, **{"url": model.url, **settings})
            talk.model = model
            talk.asked = lambda: [request for request in model.requests if request["body"]]
            talk.bodies = lambda: [json.dumps(request["body"], ensure_ascii=False) for request in talk.asked()]
            return talk

        yield start

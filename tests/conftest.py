from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from fixtures.scripted_model import ScriptedModel
from tests.rigs.command import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    with closing(Project(tmp_path)) as made:
        yield made


@pytest.fixture
def scripted(project):
    """Start a model with this script, and point the project's agent at it."""
    with ExitStack() as stack:

        def start(script, agent="claude-code", build="wheel"):
            model = stack.enter_context(ScriptedModel(script))
            project.use_model(model, agent, build)
            return model

        yield start

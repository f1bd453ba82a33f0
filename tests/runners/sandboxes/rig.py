"""A real sandbox with a workspace, and ways to look at what it leaves behind."""

import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import docker

from runners.sandboxes import open_sandbox
from runners.sandboxes.contract import Job, Options
from runners.sandboxes.engine import SCRATCH_LABEL
from runners.sandboxes.scratch import scratch_folder
from tests.rigs.parts import bubblewrap, docker_image

KINDS = ("bubblewrap", "docker")


class Box:
    def __init__(self, sandbox, scratch, image):
        self.sandbox, self.scratch, self.image = sandbox, scratch, image
        self.workspace = self.folder("workspace")

    def folder(self, name):
        (self.scratch / name).mkdir(mode=0o700)
        return self.scratch / name

    def job(self, script, **fields):
        return Job(
            **{"argv": ("sh", "-c", script), "workspace": self.workspace, "timeout": 60, "image": self.image} | fields
        )

    def sh(self, script, stop=None, on_output=lambda: None, **fields):
        output = {"stdout": bytearray(), "stderr": bytearray()}

        def keep(stream, data):
            output[stream] += data
            on_output()

        ending = self.sandbox.run(self.job(script, **fields), keep, stop)
        texts = {stream: data.decode("latin-1") for stream, data in output.items()}
        return SimpleNamespace(code=ending.code, cause=ending.cause, **texts)


def need_kind(kind):
    """The name of the image to use."""
    if kind == "docker":
        return docker_image()
    bubblewrap()
    return None


@contextmanager
def box_of(kind, **options):
    image = need_kind(kind)
    with scratch_folder() as scratch:
        sandbox = open_sandbox(kind, Options(scratch=scratch, **options))
        try:
            yield Box(sandbox, scratch, sandbox.image(image))
        finally:
            sandbox.close()


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def processes_with(text):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if text.encode() in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


def containers_of(scratch, **filters):
    return docker.from_env().api.containers(all=True, filters={"label": f"{SCRATCH_LABEL}={scratch}", **filters})


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()

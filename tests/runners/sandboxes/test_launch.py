import subprocess
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from runners.sandboxes import launch
from runners.sandboxes.contract import Job


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("\n'\"\\$` ")), st.binary())
def test_any_value_and_any_input_survive_the_launcher(value, data):
    argv = ("sh", "-c", 'printf %s "$VALUE"; cat')
    job = Job(argv=argv, workspace=Path(), timeout=1, env={"VALUE": value}, stdin=data)
    command = [word.replace("cd /workspace", "cd /") for word in launch.command(job)]
    done = subprocess.run(command, input=launch.stdin(job), capture_output=True)
    assert (done.stdout, done.stderr) == (value.encode() + data, b"\0")

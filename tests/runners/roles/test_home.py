import os

from runners.roles.home import Home


def test_a_link_that_the_agent_left_is_not_written_through(tmp_path):
    home, outside = Home(tmp_path / "home"), tmp_path / "outside"
    outside.mkdir()
    (outside / "b").write_text("the host's")
    (home.folder / "a").symlink_to(outside)
    (home.folder / "b").symlink_to(outside / "b")
    home.write({"a/b": b"one", "b": b"two"})
    assert (outside / "b").read_text() == "the host's"
    assert [(home.folder / name).read_bytes() for name in ("a/b", "b")] == [b"one", b"two"]


def test_session_files_are_read_once_and_never_through_links_or_fifos(tmp_path):
    home = Home(tmp_path / "home")
    (sessions := home.folder / "s/2027").mkdir(parents=True)
    (tmp_path / "secret.jsonl").write_text("the host's\n")
    (sessions / "link.jsonl").symlink_to(tmp_path / "secret.jsonl")
    (home.folder / "s/out").symlink_to(tmp_path)
    os.mkfifo(sessions / "fifo.jsonl")
    (sessions / "real.jsonl").write_text("one\n")
    assert list(home.new_content("s/*/*.jsonl")) == [("s/2027/real.jsonl", b"one\n")]
    (sessions / "real.jsonl").write_text("one\ntwo\n")
    assert list(home.new_content("s/*/*.jsonl")) == [("s/2027/real.jsonl", b"two\n")]

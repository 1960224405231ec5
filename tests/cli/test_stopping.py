"""Stopping a command with a signal, or by closing its output."""

import signal
import subprocess
import sys

import pytest


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_a_stopped_join_leaves_no_files(tmp_path, monkeypatch, sent, status):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    (tmp_path / "t.csv").write_text("id,label\n1,1\n")
    command = [sys.executable, "-m", "streameval", "eval", "-", "--truth", "t.csv", "--on", "id"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"id,score\n")
        while not any(scratch.iterdir()):
            process.stdin.write(b"1,0.5\n" * 10_000)
        process.send_signal(sent)
        assert process.communicate(timeout=60)[1] == b""
    assert (process.returncode, list(scratch.iterdir())) == (status, [])


def test_a_closed_pipe_is_not_an_unmet_gate():
    command = [sys.executable, "-m", "streameval", "eval", "-"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdout.close()
        error = process.communicate(b"label,score\n1,0.9\n", timeout=60)[1]
    assert (process.returncode, error) == (141, b"")

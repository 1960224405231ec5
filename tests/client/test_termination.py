"""SIGTERM closes the clients, and then ends the process as it would have."""

import signal
import subprocess
import sys

PRELUDE = """
import ctypes, logging, multiprocessing, os, signal, sys, threading, time
from streameval.client import Client, termination
url, name = sys.argv[1:3]
"""


def run(program, *arguments):
    command = [sys.executable, "-c", PRELUDE + program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_the_workers_of_a_pool_and_their_parent_send_all_their_rows(stream):
    program = """
client = Client(url, name)
def work(number):
    client.prediction(number, 0.9)
context = multiprocessing.get_context("fork")
with context.Pool(3) as pool:
    pool.map(work, range(1000))
for _ in range(5):  # the signal may reach a child before it runs
    child = context.Process(target=time.sleep, args=(1000,))
    child.start()
    child.terminate()
    child.join()
    assert child.exitcode == -signal.SIGTERM
thread = threading.Thread(target=work, args=("last",))
thread.start()
thread.join()
signal.raise_signal(signal.SIGTERM)
print("still alive")
"""
    done = run(program, stream.url, stream.stream)
    assert (done.returncode, done.stdout) == (-signal.SIGTERM, ""), done.stderr
    assert stream.metrics()["predictions"] == 1001


def test_rows_that_cannot_go_are_counted_on_standard_error(down, tmp_path):
    program = """
logging.basicConfig(filename=os.devnull)
clients = Client(url, "lost"), Client(url, "kept", spool=sys.argv[3])
for number in range(5):
    clients[number % 2].prediction(number, 0.9)
with logging.root.handlers[0].lock:
    signal.raise_signal(signal.SIGTERM)
"""
    down.fault = lambda body: 401
    done = run(program, down.url, "", tmp_path)
    assert done.returncode == -signal.SIGTERM
    assert "'lost': 3 rows dropped" in done.stderr and "next client: 2 rows" in done.stderr


def test_a_main_thread_that_never_returns_to_python_does_not_keep_the_process_alive(stream):
    program = """
termination._SECONDS_FOR_THE_HANDLER = 0.01
client, libc, mutex = Client(url, name), ctypes.CDLL(None), ctypes.create_string_buffer(128)
def stop():
    time.sleep(0.2)
    client.prediction("a", 0.9)
    os.kill(os.getpid(), signal.SIGTERM)
libc.pthread_mutex_init(mutex, None)
libc.pthread_mutex_lock(mutex)
threading.Thread(target=stop).start()
libc.pthread_mutex_lock(mutex)
"""
    done = run(program, stream.url, stream.stream)
    assert done.returncode in (143, -signal.SIGTERM), done.stderr
    assert stream.metrics()["predictions"] == 1


def test_the_programs_own_handler_decides(stream):
    program = """
def own(*arguments):
    print("own")
    if callable(previous):
        previous(*arguments)
for first in (True, False):
    previous = first and signal.signal(signal.SIGTERM, own)
    with Client(url, name) as client:
        previous = first or signal.signal(signal.SIGTERM, own)
        signal.raise_signal(signal.SIGTERM)
        client.prediction(int(first), 0.9)
    assert signal.signal(signal.SIGTERM, signal.SIG_DFL) is own
Client(url, name).close()
assert (signal.getsignal(signal.SIGTERM), signal.set_wakeup_fd(-1)) == (signal.SIG_DFL, -1)
"""
    done = run(program, stream.url, stream.stream)
    assert (done.returncode, done.stdout) == (0, "own\nown\n"), done.stderr
    assert stream.metrics()["predictions"] == 2

"""Closes a process's clients at SIGTERM, which by default kills Python without any clean-up.

Python runs a handler only in the main thread, between two of its instructions. If that thread is
in a long call, or went to sleep just as the signal came, a handler alone would keep the process
alive. So a watching thread also learns of the signal, and steps in if the handler does not.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

Closer: TypeAlias = Callable[[float], None]  # it is given the monotonic time of the signal

_SECONDS_FOR_THE_HANDLER = 1.0
_closers: set[Closer] = set()
_wakeup: list[socket.socket] = []  # the two ends through which Python tells of each signal
_closing: dict[str, int] = {}  # its one entry, "thread", is made by the thread that closes
_forking = threading.local()


def register(closer: Closer) -> None:
    """A handler that the program has set stays. Only the main thread can set ours."""
    _closers.add(closer)
    if (
        sys.platform != "win32"
        and threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        and os.getpid() != 1  # a container's first process ignores the signal, and sends on
    ):
        with suppress(OSError, RuntimeError, ValueError):  # a row must never raise
            signal.signal(signal.SIGTERM, _handle)
            _start_watching()


def unregister(closer: Closer) -> None:
    _closers.discard(closer)
    if not (_closers or _closing):
        _restore_default()


def _is_ours() -> bool:
    return signal.getsignal(signal.SIGTERM) is _handle


def _handle(*_: object) -> None:
    # A handler that the program set later may call this one. Whether to end is then its choice.
    if not _is_ours() or _closing.get("thread") == threading.get_ident():
        return
    try:
        _close_all()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)


def _close_all() -> None:
    """If another thread is already at it, wait for that thread to end the process."""
    if _closing.setdefault("thread", threading.get_ident()) != threading.get_ident():
        threading.Event().wait()
    began = time.monotonic()
    for closer in list(_closers):
        closer(began)


def _start_watching() -> None:
    if not _wakeup:
        _wakeup.extend(socket.socketpair())
        reader, writer = _wakeup
        writer.setblocking(False)
        reader.setblocking(True)  # whatever default timeout the program has set
        if (other := signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)) != -1:
            signal.set_wakeup_fd(other)  # an event loop's, which wakes the main thread itself
        name = "streameval SIGTERM"
        threading.Thread(target=_watch, args=(reader,), name=name, daemon=True).start()


def _watch(reader: socket.socket) -> None:
    with reader:
        while numbers := reader.recv(64):
            if signal.SIGTERM in numbers and _is_ours():
                time.sleep(_SECONDS_FOR_THE_HANDLER)
                if _is_ours():
                    try:
                        _close_all()
                    finally:
                        os._exit(128 + signal.SIGTERM)  # this thread cannot restore the default


def _restore_default() -> None:
    with suppress(ValueError):  # outside the main thread, the handler stays
        if _is_ours():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if _wakeup:
            _, writer = _wakeup
            if (other := signal.set_wakeup_fd(-1)) != writer.fileno():
                signal.set_wakeup_fd(other)
            writer.close()
            _wakeup.clear()


def _before_fork() -> None:
    """Python forgets a signal that reaches a child before it runs, so that signal has to wait."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _reset_in_child() -> None:
    """A child has nothing to close until it queues a row of its own."""
    _closing.clear()
    _closers.clear()
    for reader in _wakeup[:1]:
        reader.close()
    _restore_default()
    _after_fork()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_reset_in_child
    )

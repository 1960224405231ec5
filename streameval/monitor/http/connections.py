"""Closes connections whose client has stalled, so that they cannot use up the limit."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

from streameval.monitor import limits


class TimedConnection(H11Protocol):
    """Uvicorn itself only times the pause between an answer and the next request's first byte.

    It has no public hook for the rest. This class therefore relies on `on_response_complete` and
    `cycle` of its protocol, which is why pyproject.toml caps uvicorn. All else is asyncio's.
    """

    _timer: asyncio.TimerHandle | None = None
    _buffer_is_full = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._socket = transport
        self._restart_timer()

    def data_received(self, data: bytes) -> None:
        # If any byte restarted the timer, a slow trickle would hold the connection for ever.
        self._received += len(data)
        if self._received >= limits.STALL_BYTES:
            self._restart_timer()
        super().data_received(data)

    def pause_writing(self) -> None:
        # An answer that is sent in pieces fills the buffer again only if the client has emptied it.
        self._restart_timer()
        self._buffer_is_full = True
        super().pause_writing()

    def resume_writing(self) -> None:
        self._buffer_is_full = False
        super().resume_writing()

    def on_response_complete(self) -> None:
        self._restart_timer()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        super().connection_lost(exc)

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._received, self._unsent = 0, self._socket.get_write_buffer_size()
        self._timer = asyncio.get_running_loop().call_later(
            limits.STALL_SECONDS, self._close_if_stalled
        )

    def _close_if_stalled(self) -> None:
        request, unsent = self.cycle, self._socket.get_write_buffer_size()
        awaits_answer = request and not request.more_body and not request.response_complete
        if (awaits_answer and not self._buffer_is_full) or unsent < self._unsent:
            self._restart_timer()
        else:
            self._socket.abort()

"""Requests to the monitor, sent again while it does not answer."""

import json
import time
from typing import Any
from urllib.parse import quote, urlencode

from streameval.client.connection import Address, Connection, Refused, Unauthorised, Unavailable
from streameval.errors import InputError

# Seconds between attempts. A monitor that has answered once may be restarting, so it gets longer.
FIRST_PAUSES = (0.2, 0.5, 1.0, 2.0)
LATER_PAUSES = (0.1, 0.2, 0.2, 0.5, 1.0, 1.0, 2.0, *[5.0] * 11)


class Link:
    def __init__(self, url: str, stream: str, token: str | None) -> None:
        self._connection = Connection(Address(url, stream, token))
        self._has_answered = False
        self.close = self._connection.close

    def post(self, path: str, items: list[dict[str, Any]], **query: bool | str) -> dict[str, Any]:
        try:
            return self._request("POST", f"{path}?{urlencode(query)}", items, "accepted")
        except Refused as refusal:
            raise InputError(f"the monitor refused a request with {refusal}") from None

    def put_incident(self, fields: dict[str, Any]) -> bool | str:
        """Whether the incident changed, or the reason for which it was refused."""
        body = {name: value for name, value in fields.items() if name != "id"}
        try:
            path = f"incidents/{quote(fields['id'], safe='')}"
            return bool(self._request("PUT", path, body, "changed")["changed"])
        except Refused as refusal:
            return str(refusal)

    def _request(self, method: str, path: str, content: object, proof: str) -> dict[str, Any]:
        body = json.dumps(content, separators=(",", ":")).encode()
        for pause in (*(LATER_PAUSES if self._has_answered else FIRST_PAUSES), None):
            try:
                answer = self._connection.request(method, path, body, proof)
            except Unauthorised as error:
                advice = "Put a token that may write in STREAMEVAL_WRITE_TOKEN"
                raise InputError(f"the monitor answered with {error}. {advice}") from None
            except Unavailable as error:
                if pause is None:
                    advice = ". Run the command again to send the rest" * self._has_answered
                    raise InputError(f"no monitor answers: {error}{advice}") from None
                time.sleep(pause)
            else:
                break
        self._has_answered = True
        return answer

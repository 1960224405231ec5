"""DuckDB, which parses JSON, filters rows and joins tables. Only those jobs import it."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from streameval.extras import needs

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def module() -> Any:
    with needs("cli"):
        import duckdb
    return duckdb


def connect(path: str = ":memory:", **settings: str | bool) -> "DuckDBPyConnection":
    """A database that downloads no extension, and draws no progress bar."""
    duckdb = module()
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database: DuckDBPyConnection = duckdb.connect(path, config={**offline, **settings})
    database.execute("SET enable_progress_bar = false")
    return database


@cache
def _sealed() -> "DuckDBPyConnection":
    database = connect(enable_external_access=False, python_enable_replacements=False)
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET lock_configuration = true")
    return database


def over(columns: Mapping[str, pa.Array]) -> "DuckDBPyConnection":
    """A connection that has these columns as the table `rows`, and no files or network."""
    return _sealed().cursor().register("rows", pa.table(dict(columns)))


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]

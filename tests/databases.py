"""SQLite, DuckDB and a throwaway PostgreSQL, with tables loaded as their users load them."""

import csv
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

from rarebird.classifiers.sql.query import identifier, literal


def require(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


@contextmanager
def postgres_cluster():
    """Start a server that listens only on a socket in its own folder, and yield that folder."""
    tools = require(sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), "PostgreSQL")[
        -1
    ].parent
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="rarebird-pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(tool, *arguments):
            command = [tools / tool, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
        run(
            "pg_ctl",
            "-l",
            f"{folder}/log",
            "-o",
            f"-F -c jit=off -p 5432 -k {folder} -h ''",
            "-w",
            "start",
        )
        try:
            yield folder
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")


class Database:
    """`load_csv` loads text, or with `types` the typed columns that a user would get or declare."""

    schema = "main"

    def run(self, query):
        cursor = self.connection.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()

    def create(self, table, types):
        columns = ", ".join(f"{identifier(name)} {kind}" for name, kind in types.items())
        self.connection.execute(f"DROP TABLE IF EXISTS {table}")
        self.connection.execute(f"CREATE TABLE {table} ({columns})")

    def create_for(self, table, path, types):
        with path.open(newline="", encoding="utf-8") as file:
            self.create(table, dict.fromkeys(next(csv.reader(file)), "TEXT") | (types or {}))


class SQLite(Database):
    def __init__(self, folder):
        self.file = folder / "database.sqlite"
        self.connection = sqlite3.connect(self.file, isolation_level=None)
        self.connection.execute("PRAGMA synchronous = OFF")

    def load_csv(self, table, path, types=None):
        self.create_for(table, path, types)
        command = f".import --csv --skip 1 '{path}' {table.removeprefix('main.')}"
        subprocess.run(
            [require(shutil.which("sqlite3"), "sqlite3"), self.file, command], check=True
        )

    def load_frame(self, table, frame):
        self.create(table, dict.fromkeys(frame.columns, ""))
        rows = frame.with_columns(pl.selectors.temporal().cast(pl.String)).rows()
        self.connection.executemany(
            f"INSERT INTO {table} VALUES ({','.join('?' * frame.width)})", rows
        )


class DuckDB(Database):
    def __init__(self, folder):
        import duckdb

        self.file, self.connection = folder / "rows.parquet", duckdb.connect(":memory:")

    def load_csv(self, table, path, types=None):
        source = f"read_csv({literal(str(path))}{'' if types else ', all_varchar = true'})"
        self.connection.execute(f"CREATE OR REPLACE TABLE {table} AS FROM {source}")

    def load_frame(self, table, frame):
        frame.write_parquet(self.file)
        self.connection.execute(
            f"CREATE OR REPLACE TABLE {table} AS FROM {literal(str(self.file))}"
        )


class PostgreSQL(Database):
    schema = "public"

    def __init__(self, socket_folder):
        import psycopg

        self.connection = psycopg.connect(
            host=socket_folder, port=5432, user="tester", dbname="postgres", autocommit=True
        )

    def load_csv(self, table, path, types=None):
        self.create_for(table, path, types)
        self._copy(table, path.read_bytes())

    def load_frame(self, table, frame):
        kinds = {pl.Float64: "FLOAT8", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN", pl.Date: "DATE"}
        kinds[pl.Datetime] = "TIMESTAMP"
        self.create(table, {n: kinds.get(type(kind), "TEXT") for n, kind in frame.schema.items()})
        self._copy(table, frame.write_csv())

    def _copy(self, table, text):
        with self.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(text)

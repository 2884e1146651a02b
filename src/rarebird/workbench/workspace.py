"""The folder that keeps uploads, runs and verdicts. Several workbenches may share it."""

import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from filelock import BaseFileLock, FileLock

from rarebird.core.errors import InputError
from rarebird.core.files import atomic_write, patiently
from rarebird.core.mentions import option
from rarebird.workbench.records import ID_PATTERN, Record, Run, Upload

FORMAT = "rarebird-workspace"
VERSION = 2
_HEADER = {"format": FORMAT, "version": VERSION}
_MARKER, _RECORD = "workspace.json", "record.json"
_CHOOSE_ANOTHER = f"Choose another folder with {option('workspace')}."
_ABANDONED_SECONDS = 3600
_NAME_BYTES = 200
_UNSAFE = re.compile(r"[\x00-\x1f\x7f/\\" + ('<>:"|?*]' if os.name == "nt" else "]"))

AnyRecord = TypeVar("AnyRecord", bound=Record)


class Missing(LookupError):
    """There is no such record; it may have been deleted."""


class Workspace:
    """Records are read from disk each time and replaced whole, so a kill loses nothing."""

    def __init__(self, folder: Path) -> None:
        try:
            self.root = _private_folder(folder.expanduser().resolve())
            _check_version(self.root)
            for collection in (Upload.collection, Run.collection, "locks"):
                (self.root / collection).mkdir(exist_ok=True)
            self._clear_abandoned()
        except OSError as error:
            message = f"Cannot keep a workspace in {folder}: {error.strerror}. {_CHOOSE_ANOTHER}"
            raise InputError(message) from error

    def folder(self, record: Record) -> Path:
        return self.root / record.collection / record.id

    def path(self, upload: Upload) -> Path:
        """Keep a file under its own name, which is what jobs then call it."""
        return self.folder(upload) / "data" / upload.name

    def results(self, run: Run, revision: int | None = None) -> Path:
        return self.folder(run) / f"results-{run.shown if revision is None else revision}"

    def inputs(self, run: Run) -> tuple[Path, dict[str, Path | list[Path]]]:
        """Return the path of a run's table, and of the files attached to it."""

        def path(upload_id: str) -> Path:
            return self.path(self.get(Upload, upload_id))

        return path(run.file), {
            name: path(ids) if isinstance(ids, str) else [path(each) for each in ids]
            for name, ids in run.attached.items()
        }

    def get(self, kind: type[AnyRecord], record_id: str) -> AnyRecord:
        if not re.fullmatch(ID_PATTERN, record_id):
            raise Missing
        try:
            return kind(**read_json(self.root / kind.collection / record_id / _RECORD))
        except (FileNotFoundError, ValueError, TypeError) as error:
            raise Missing from error

    def all(self, kind: type[AnyRecord]) -> list[AnyRecord]:
        """Return the records of a kind, newest first."""
        records = []
        for folder in (self.root / kind.collection).iterdir():
            with suppress(Missing):
                records.append(self.get(kind, folder.name))
        return sorted(records, key=lambda record: record.created, reverse=True)

    def add(self, record: AnyRecord) -> AnyRecord:
        self.folder(record).mkdir(exist_ok=True)
        write_json(self.folder(record) / _RECORD, asdict(record))
        return record

    @contextmanager
    def receiving(self, upload: Upload) -> Iterator[Path]:
        """Yield the path to write an upload to, and leave nothing behind if that fails."""
        try:
            self.path(upload).parent.mkdir(parents=True)
            yield self.path(upload)
        except BaseException as error:
            shutil.rmtree(self.folder(upload), ignore_errors=True)
            if isinstance(error, OSError):
                raise InputError(f"Cannot keep {upload.name}: {error.strerror}.") from error
            raise

    def add_copy(self, source: Path, owner: str | None = None) -> Upload:
        upload = Upload(name=source.name, size=source.stat().st_size, owner=owner)
        with self.receiving(upload) as path:
            shutil.copyfile(source, path)
            return self.add(upload)

    def change(self, record: AnyRecord, changed: Callable[[AnyRecord], AnyRecord]) -> AnyRecord:
        """Replace a record with `changed(its latest state)`."""
        with self.lock("records"):
            return self.add(changed(self.get(type(record), record.id)))

    def delete(self, record: Record) -> None:
        """Delete a run, or an upload with its runs and the files that go with it."""
        belonging: list[Record] = [run for run in self.all(Run) if run.file == record.id]
        belonging += [upload for upload in self.all(Upload) if upload.owner == record.id]
        for each in (*belonging, record):
            with self.lock("records"):
                patiently((self.folder(each) / _RECORD).unlink, True)
            shutil.rmtree(self.folder(each), ignore_errors=True)
            for lock in (self.root / "locks").glob(f"{each.id}*"):
                with suppress(OSError):
                    lock.unlink()

    def lock(self, name: str) -> BaseFileLock:
        """Return a lock across threads and processes, which a killed holder gives up."""
        return FileLock(self.root / "locks" / name, poll_interval=0.005, mode=0o600)

    def _clear_abandoned(self) -> None:
        """Remove what a kill left of an upload or a deletion."""
        for collection in (Upload.collection, Run.collection):
            for folder in (self.root / collection).iterdir():
                is_old = time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS
                if is_old and not (folder / _RECORD).exists():
                    shutil.rmtree(folder, ignore_errors=True)


def without_paths(text: str, root: Path) -> str:
    """Cut each path in the workspace at `root` down to its file's name."""
    return re.sub(rf"{re.escape(str(root))}(?:[\\/][\w-]+)*[\\/]", "", text)


def safe_name(name: str) -> str:
    """Turn what a browser calls a file into one harmless part of a path, keeping its ending."""
    cleaned = _UNSAFE.sub("_", name).strip(" .") or "table"
    return cleaned.encode(errors="replace")[-_NAME_BYTES:].decode(errors="ignore")


def read_json(path: Path) -> Any:
    return json.loads(patiently(path.read_bytes))


def write_json(path: Path, content: Any) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps(content), encoding="utf-8")


def _private_folder(folder: Path) -> Path:
    """Return the workspace's own folder: one that holds other things gets a folder inside it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (folder / _MARKER).exists() and any(folder.glob("[!.]*")):
        return _private_folder(folder / FORMAT)
    folder.chmod(0o700)
    return folder


def _check_version(root: Path) -> None:
    marker = root / _MARKER
    if not marker.exists():
        write_json(marker, _HEADER)
    try:
        version = read_json(marker)["version"]
        is_newer = version > VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{marker} is damaged. {_CHOOSE_ANOTHER}") from error
    if is_newer:
        raise InputError(
            f"{root} was made by a newer rarebird. Upgrade, or use {option('workspace')}."
        )
    if version < VERSION:
        # Results are migrated as they are read. This keeps out a release that can't read new ones.
        write_json(marker, _HEADER)

"""Writing files so that a failure never harms what was there."""

import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from rarebird.core.errors import InputError

PathLike = str | os.PathLike[str]
Value = TypeVar("Value")

_PATIENCE_SECONDS = 2
_IN_USE = "it is open in another program, such as Excel. Close it there, or choose another name"


def check_outputs(
    outputs: Iterable[PathLike | None], inputs: Iterable[object] = (), *, dataset: object = None
) -> None:
    """Refuse, before any long work, outputs that can't be written or would replace an input.

    Inputs that are not paths (frames, arrays, None) are passed over. Only the output `dataset` may
    replace a folder, and only one that an earlier run wrote.
    """
    named = (Path(item) for item in inputs if isinstance(item, str | os.PathLike))
    sources = [path.resolve() for path in named if os.path.exists(path)]  # noqa: PTH110 (never raises)
    seen: set[Path] = set()
    for output in outputs:
        if output is None:
            continue
        with _failure_named(output):
            target = Path(output).resolve()
            if target in seen:
                raise InputError(f"{output} is named for two outputs. Give each its own name.")
            seen.add(target)
            if fault := _fault(target, sources, may_be_dataset=output == dataset):
                raise InputError(f"Cannot write {output}: {fault}.")
            _create_beside(target).unlink()


def _fault(target: Path, sources: list[Path], *, may_be_dataset: bool) -> str | None:
    if not target.exists():
        return None if target.parent.is_dir() else f"there is no folder {target.parent.name}"
    if target.is_dir() and not (may_be_dataset and _holds_only_parts(target)):
        return "it is a folder"
    if any(path.samefile(target) or target == path.parent for path in sources):
        return "it is also an input. Choose another name for the output"
    if not (target.is_file() or target.is_dir()):
        return "it is not an ordinary file"
    if not os.access(target, os.W_OK):
        return "it is read-only"
    return _IN_USE if target.is_file() and _is_held(target) else None


def _is_held(target: Path) -> bool:
    """Windows refuses to rename an open file, even to the name that it has."""
    try:
        patiently(target.rename, target)
    except PermissionError:
        return True
    return False


def patiently(action: Callable[..., Value], *arguments: object) -> Value:
    """Rename or read a file, trying again for a moment while access is denied.

    Windows denies a rename while a reader or a virus scanner has the file open, and a read while
    the file is being replaced.
    """
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return action(*arguments)
        time.sleep(0.005)
    return action(*arguments)


@contextmanager
def atomic_write(path: PathLike, *, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block ends without an error.

    A `durable` file is on the disk before it takes the name, so that a power cut loses neither.
    """
    target = Path(path).resolve()
    with _failure_named(path):
        temporary = _create_beside(target)
        try:
            if target.is_file():
                # Replacing a private file must not make it readable by others.
                shutil.copymode(target, temporary)
            yield temporary
            if durable:
                with temporary.open("r+b") as written:
                    os.fsync(written.fileno())
            try:
                patiently(temporary.replace, target)
            except PermissionError as error:
                if target.is_file() and _is_held(target):
                    raise PermissionError(_IN_USE) from error
                raise
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def staging_folder(beside: PathLike) -> Iterator[Path]:
    """Yield a new hidden folder next to a path, and remove it afterwards."""
    folder = temporary_name(Path(beside).resolve())
    with _failure_named(beside):
        folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic_dataset(path: PathLike) -> Iterator[Path]:
    """Yield a folder for `dataset_part` files, which becomes `path` if the block ends well."""
    target = Path(path).resolve()
    with staging_folder(target) as staging:
        parts, earlier = staging / "new", staging / "earlier"
        parts.mkdir()
        if target.is_dir():
            shutil.copymode(target, parts)
        yield parts
        with _failure_named(path):
            for unfinished in parts.glob(".*"):
                unfinished.unlink()
            try:
                # A folder can't be renamed over one that has files.
                if target.exists():
                    patiently(target.rename, earlier)
                patiently(parts.rename, target)
            finally:
                if earlier.exists() and not target.exists():
                    patiently(earlier.rename, target)


def dataset_part(folder: Path, index: int) -> Path:
    """Name a part so that sorting the names gives the rows in order."""
    return folder / f"part-{index:08}.parquet"


def _holds_only_parts(folder: Path) -> bool:
    return all(re.fullmatch(r"part-\d{8}\.parquet", item.name) for item in folder.iterdir())


def temporary_name(target: Path) -> Path:
    """Return an unused hidden name beside `target`, so that renaming stays on one file system."""
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")


def _create_beside(target: Path) -> Path:
    temporary = temporary_name(target)
    temporary.touch(exist_ok=False)
    return temporary


@contextmanager
def writing_stdout() -> Iterator[None]:
    """Flush what the block prints, and name a failure such as a full disk."""
    if not sys.stdout:
        raise InputError("Cannot write to standard output: it is closed.")
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        # Python would try to write the rest at exit, and complain again.
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        raise InputError(f"Cannot write to standard output: {error.strerror or error}.") from error


@contextmanager
def _failure_named(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error

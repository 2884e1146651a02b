"""Writing files so that a failure never harms what was there."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rarebird.core.errors import InputError

PathLike = str | os.PathLike[str]


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[object] = ()) -> None:
    """Refuse, before any long work, outputs that can't be written or would replace an input.

    Inputs that are not paths (frames, arrays, None) are passed over.
    """
    sources = [Path(item) for item in inputs if isinstance(item, str | os.PathLike)]
    seen: set[Path] = set()
    for output in (Path(item) for item in outputs if item is not None):
        target = output.resolve()
        if target in seen:
            raise InputError(f"{output} is named for two outputs. Give each its own name.")
        seen.add(target)
        if target.is_dir():
            raise InputError(f"Cannot write {output}: it is a folder.")
        if target.exists():
            if any(source.exists() and source.samefile(target) for source in sources):
                raise InputError(f"{output} is also an input. Choose another name for the output.")
            if not target.is_file():
                raise InputError(f"Cannot write {output}: it is not an ordinary file.")
            if not os.access(target, os.W_OK):
                raise InputError(f"Cannot write {output}: it is read-only.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {output}: there is no folder {output.parent}.")
        with _failure_named(output):
            _create_beside(target).unlink()


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block ends without an error."""
    target = Path(path).resolve()
    with _failure_named(path):
        temporary = _create_beside(target)
        try:
            if target.is_file():
                # Replacing a private file must not make it readable by others.
                shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)


def temporary_name(target: Path) -> Path:
    """Return an unused hidden name beside `target`, so that renaming stays on one file system."""
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")


def _create_beside(target: Path) -> Path:
    temporary = temporary_name(target)
    temporary.touch(exist_ok=False)
    return temporary


@contextmanager
def _failure_named(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from error

import errno

import pytest

from rarebird import InputError
from rarebird.core.files import atomic_write, check_outputs


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)],
)
def test_a_failed_write_leaves_only_the_earlier_file(tmp_path, fault, raised):
    path = tmp_path / "out.csv"
    path.write_text("earlier")
    with pytest.raises(raised), atomic_write(path) as temporary:
        temporary.write_text("half")
        raise fault
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_replacing_a_private_file_keeps_it_private(tmp_path):
    path = tmp_path / "out.csv"
    path.touch(mode=0o600)
    with atomic_write(path) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_an_input_is_refused_as_an_output_under_any_name(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("a")
    (tmp_path / "link.csv").symlink_to(source)
    with pytest.raises(InputError, match="also an input"):
        check_outputs([tmp_path / "link.csv"], [source])


@pytest.mark.parametrize(
    ("names", "message"),
    [(["no/out.csv"], "no folder"), (["."], "is a folder"), (["a.csv", "a.csv"], "two outputs")],
)
def test_unwritable_outputs_are_refused(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        check_outputs([tmp_path / name for name in names])
    assert list(tmp_path.iterdir()) == []

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from rarebird import InputError
from rarebird.workbench.records import Upload
from rarebird.workbench.workspace import Workspace, safe_name, without_paths


def test_a_folder_that_holds_other_things_is_left_as_it_is(tmp_path):
    (tmp_path / "files" / "mine").mkdir(parents=True)
    tmp_path.chmod(0o755)
    root = Workspace(tmp_path).root
    assert root == Workspace(tmp_path).root == tmp_path / "rarebird-workspace"
    assert [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path, root)] == [0o755, 0o700]


@pytest.mark.parametrize(("marker", "message"), [('{"version": 99}', "newer"), ("{", "damaged")])
def test_a_workspace_that_this_release_cannot_read_is_refused(tmp_path, marker, message):
    (tmp_path / "workspace.json").write_text(marker)
    with pytest.raises(InputError, match=message):
        Workspace(tmp_path)


def test_changes_made_at_once_are_all_kept(tmp_path):
    upload = Workspace(tmp_path).add(Upload(name="a.csv"))

    def grow(_):
        Workspace(tmp_path).change(upload, lambda latest: replace(latest, size=latest.size + 1))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(grow, range(20)))
    assert Workspace(tmp_path).get(Upload, upload.id).size == 20


def test_only_long_abandoned_uploads_are_cleared(tmp_path):
    workspace = Workspace(tmp_path)
    whole, abandoned, arriving = (Upload(name="a.csv") for _ in range(3))
    workspace.add(whole)
    for upload in (abandoned, arriving):
        workspace.folder(upload).mkdir()
    for upload in (whole, abandoned):
        os.utime(workspace.folder(upload), (0, 0))
    assert Workspace(tmp_path).all(Upload) == [whole]
    assert {path.name for path in (tmp_path / "files").iterdir()} == {whole.id, arriving.id}


@pytest.mark.parametrize(
    ("given", "kept"),
    [("Hà Nội.csv", "Hà Nội.csv"), ("..", "table"), ("a/..\\b\0.csv", "a_.._b_.csv")],
)
def test_file_names_are_one_part_of_a_path(given, kept):
    assert safe_name(given) == kept


def test_a_long_name_keeps_its_ending():
    assert safe_name("é" * 300 + ".csv.gz").endswith("é.csv.gz")
    assert len(safe_name("é" * 300).encode()) <= 255


def test_messages_name_files_without_their_paths(tmp_path):
    workspace = Workspace(tmp_path)
    path = workspace.path(Upload(name="my model.rbm"))
    assert without_paths(f"{path} is damaged.", workspace.root) == "my model.rbm is damaged."

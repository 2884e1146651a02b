from tests.model.layout import ROOTS, SNAPSHOT, layout


def test_the_stored_layout_changes_only_on_purpose():
    """To keep a key through a rename, pin it with `@stored`. docs/model-file.md has the steps.

    To change the layout, add the migration and run `python -m tests.model.layout`.
    """
    recorded = SNAPSHOT.read_text().splitlines()
    assert layout({line.partition(".")[0] for line in recorded}) == recorded


def test_every_method_can_be_described():
    assert {line.partition(".")[0] for line in layout(ROOTS)} == set(ROOTS)

"""Things to look into: suspect cells that share a cause, and rows that are only wrong together.

A finder of rows together is a module named in `finders.FINDERS` or `finders.DRIFT_FINDERS`, with
two functions:

`select(table: Table, context: Context) -> pl.DataFrame | None`
    Returns the few columns that the finder needs, under names of its own, with a line for each row
    of `table`; or None if the table has nothing for it. It is called on each chunk, perhaps on a
    worker, so a line must depend on its own row alone, and None on `context` alone. To keep
    only some lines, add their `row` yourself: `context.first_row` + 1 for the chunk's first.

`find(rows: pl.LazyFrame, context: Context) -> Iterable[Finding]`
    Gets those columns for the whole table, in order, after `row`, which counts from 1. For a
    streamed file they are scanned from disk, so collect only what is small, with
    `engine="streaming"`. Returns findings in the order to show them, and appends any note to
    `context.notes`.

`context.schema` is the table's account. Jobs name each finding's rows by the key, merge the kinds
into one order (`ranking`), and show and write them: a finder does none of that.
"""

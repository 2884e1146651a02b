"""Reading, typing, encoding and writing tables.

A reader in `formats` yields raw batches, `inference` infers each column's role and format from the
first of them, and `convert` types every batch accordingly. `read` does so for a whole table, and
`parts` in bounded memory. "Nameless text" is a String series without a name: see `text.as_text`.
"""

"""Working out each column's role and form: from evidence, and never by a silent guess."""

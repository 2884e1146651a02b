"""The finder of `duplicate`s: copies, near repeats and repeated keys, the largest surplus first."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from rarebird.core.limits import MAX_FINDINGS_OF_A_KIND
from rarebird.core.words import counted, listed
from rarebird.findings.copies import (
    compared_columns,
    find_copies,
    repeated_values,
    rows_with,
    select_content,
)
from rarebird.findings.finders import Context
from rarebird.findings.finding import Finding
from rarebird.findings.near_repeats import close_in_time, same_invoice
from rarebird.findings.payments import (
    by_party,
    days_apart,
    entity_column,
    money,
    party_text,
    payments_positive,
    select_payments,
)
from rarebird.tables import headings
from rarebird.tables.schema import Role
from rarebird.tables.table import Table
from rarebird.tables.text import as_text, quoted

# Unless they are payments, more groups than this are one finding, or they would bury the rest.
_FEW, _FEW_PAYMENTS = 3, 10
# With more surplus rows than this share, the file was loaded twice, and no payment made twice.
_WHOLESALE = 0.3
_CERTAIN = 12.0
_KEPT = ["row", "key", "document", "content", "party", "amount", "day", "who"]


def select(table: Table, context: Context) -> pl.DataFrame | None:
    if context.n_rows < 2 or not compared_columns(context):
        return None
    structure = context.schema.structure
    texts = {
        part: pl.repeat(None, table.values.height, dtype=pl.String, eager=True)
        if name is None
        else as_text(table.values.get_column(name))
        for part, name in (("key", structure.key), ("document", _document(context)))
    }
    return pl.DataFrame(select_payments(table, structure) | select_content(table, context) | texts)


def find(rows: pl.LazyFrame, context: Context) -> list[Finding]:
    structure = context.schema.structure
    rows = payments_positive(rows).with_columns(who=party_text(structure))
    has_id = _has_id(rows, structure.key)
    copies = find_copies(rows, context, trusts_key=has_id)
    told = copies.filter(pl.col("strength") > 0)
    matches = [told.select(*_KEPT, group="content", strength="strength", how=pl.lit("copy"))]
    if structure.entities and structure.amount:
        # Copies were judged already, so one of each stands for them.
        surplus = copies.filter(~pl.col("content").is_first_distinct()).lazy()
        paid = rows.filter(pl.col("amount") > 0).drop_nulls("party").select(_KEPT)
        for payments in by_party(paid.join(surplus, "row", "anti", maintain_order="left"), context):
            invoices = same_invoice(payments)
            others = payments.filter(~pl.col("row").is_in(invoices["row"].implode()))
            matches.append(invoices.with_columns(how=pl.lit("invoice")))
            matches.append(close_in_time(others).with_columns(how=pl.lit("near")))
        matched = pl.concat([surplus.collect()["row"], *(each["row"] for each in matches)])
        matches += _by_two_spenders(rows.filter(~pl.col("row").is_in(matched.implode())), context)
    groups = _with_credits(_grouped(pl.concat(matches, how="vertical_relaxed")), rows)
    findings = list(_findings(groups, context))
    if has_id:
        findings += _repeated_keys(rows, pl.concat(each["row"] for each in matches), context)
    return findings


def _by_two_spenders(rows: pl.LazyFrame, context: Context) -> Iterator[pl.DataFrame]:
    """Match a vendor's invoices whichever card or employee paid them."""
    entities = context.schema.structure.entities
    payees = {
        name: pl.col(entity_column(at))
        for at, name in enumerate(entities)
        if not headings.mentions(name, headings.SPENDERS)
    }
    if not 0 < len(payees) < len(entities) or _document(context) is None:
        return
    who = pl.concat_str([f"{name} " + cells for name, cells in payees.items()], separator=" and ")
    paid = rows.filter(pl.col("amount") > 0).with_columns(who=who).drop_nulls("who").select(_KEPT)
    # Credits are matched by the whole party, so that is put back.
    for payments in by_party(paid.with_columns(own="party", party=pl.col("who").hash()), context):
        invoices = same_invoice(payments).with_columns(party="own").drop("own")
        yield invoices.with_columns(how=pl.lit("invoice"))


def _document(context: Context) -> str | None:
    """Choose the column that numbers invoices or the like: by its heading, and the key last."""
    structure = context.schema.structure
    names = [
        column.name
        for column in context.schema.columns
        if not column.ignored
        and column.name not in structure.entities
        and (
            column.role == Role.IDENTIFIER
            or (column.role == Role.CODE and headings.mentions(column.name, headings.DOCUMENTS))
        )
    ]
    names.sort(key=lambda n: (n == structure.key, not headings.mentions(n, headings.DOCUMENTS)))
    return names[0] if names and structure.entities and structure.amount else None


def _has_id(rows: pl.LazyFrame, key: str | None) -> bool:
    """Tell an id from a name, which two rows may well share."""
    if key is None or headings.is_id(key):
        return key is not None
    return bool(rows.head(100).select(pl.col("key").str.contains(r"\d").all()).collect().item())


def _grouped(matches: pl.DataFrame) -> pl.DataFrame:
    groups = matches.group_by("how", "group", maintain_order=True).agg(
        "row",
        pl.col("party", "amount", "who").first(),
        pl.col("strength").max().clip(upper_bound=_CERTAIN),
        documents=pl.col("document").unique(maintain_order=True),
        n_keys=pl.col("key").n_unique(),
        days=pl.col("day").floor().max() - pl.col("day").floor().min(),
        surplus=pl.col("amount").first() * (pl.len() - 1),
    )
    order = [pl.col("surplus").abs(), pl.col("strength"), -pl.col("row").list.first()]
    return groups.sort(order, descending=True, nulls_last=True)


def _with_credits(groups: pl.DataFrame, rows: pl.LazyFrame) -> pl.DataFrame:
    """Add the rows in which each group's party is credited with its amount. Each counts once."""
    same = ["party", "amount"]
    credits = rows.filter(pl.col("amount") < 0).with_columns(-pl.col("amount"))
    credits = credits.join(groups.lazy(), same, "semi", nulls_equal=True)
    credits = credits.group_by(same).agg(credits=pl.col("row").sort())
    n_surplus = pl.col("row").list.len().cast(pl.Int64) - 1
    taken = (n_surplus.cum_sum() - n_surplus).over(same)
    return groups.join(
        credits.collect(engine="streaming"), same, "left", nulls_equal=True, maintain_order="left"
    ).with_columns(pl.col("credits").list.slice(taken, n_surplus))


def _findings(groups: pl.DataFrame, context: Context) -> Iterator[Finding]:
    structure, document = context.schema.structure, _document(context)
    copies = groups.filter(how="copy")
    n_surplus = int(copies["row"].list.len().sum()) - copies.height
    # A price with nobody to pay it to, and no date or number, is only a column.
    are_payments = structure.amount and (structure.entities or structure.time or structure.key)
    is_wholesale = copies.height > _FEW_PAYMENTS and n_surplus > _WHOLESALE * context.n_rows
    if is_wholesale or (copies.height > _FEW and not are_payments):
        apart = f", apart from {structure.key}" * bool((copies["n_keys"] > 1).any())
        verb = f"{counted(n_surplus, 'row')} repeat an earlier row"
        yield _together(copies, (), f"{verb} in every column{apart}")
        groups = groups.filter(pl.col("how") != "copy")
    columns = tuple(filter(None, (structure.amount, *structure.entities)))
    for group in groups.head(MAX_FINDINGS_OF_A_KIND).iter_rows(named=True):
        n_rows = len(group["row"])
        often = "twice" if n_rows == 2 else f"{n_rows:,} times"
        paid = "" if group["amount"] is None else f"{structure.amount} {money(group['amount'])}"
        paid = " for ".join(filter(None, [paid, group["who"]]))
        when = "" if group["days"] is None else f", {days_apart(group['days'])}"
        if group["how"] == "copy":
            apart = f", apart from {structure.key}" * (group["n_keys"] > 1)
            text = f"the same row {often}{apart}{f' ({paid})' * bool(paid)}"
        else:
            documents = listed([quoted(each) for each in group["documents"] if each], 3)
            text = f"{paid} {often}{when}{f', under {document} {documents}' * bool(documents)}"
        if credits := group["credits"]:
            where = listed(list(map(str, credits)), 3)
            if len(credits) == 1:
                text += f"; a credit reverses one (row {where})"
            else:
                text += f"; credits reverse {len(credits)} of them (rows {where})"
        yield Finding(
            kind="duplicate",
            columns=(*columns, str(document)) if group["how"] == "invoice" else columns,
            rows=group["row"],
            summary=text,
            strength=group["strength"],
            amount=group["surplus"],
        )
    if (rest := groups[MAX_FINDINGS_OF_A_KIND:]).height:
        yield _together(rest, columns, f"{rest.height:,} smaller amounts are repeated too")


def _together(groups: pl.DataFrame, columns: tuple[str, ...], summary: str) -> Finding:
    has_amounts = "surplus" in groups.columns and groups["surplus"].count()
    return Finding(
        kind="duplicate",
        columns=columns,
        rows=groups["row"].explode().to_list(),
        summary=summary,
        strength=max(groups["strength"]),
        amount=float(groups["surplus"].sum()) if has_amounts else None,
    )


def _repeated_keys(rows: pl.LazyFrame, told: pl.Series, context: Context) -> list[Finding]:
    key = str(context.schema.structure.key)
    groups = (
        rows_with(rows, repeated_values(rows, "key", context))
        .group_by("key", maintain_order=True)
        .agg("row", strength=pl.lit(6.0), is_told=pl.col("row").is_in(told.implode()).all())
        .filter(~pl.col("is_told"))
    )
    if groups.height > _FEW:
        text = f"{groups.height:,} values of {key} are each given to rows that differ"
        return [_together(groups, (key,), f"{text}, such as {quoted(groups['key'][0])}")]
    return [
        replace(
            _together(each, (key,), ""),
            summary=f"{key} {quoted(each['key'][0])} is given to rows that differ",
        )
        for each in groups.iter_slices(1)
    ]

"""Write orders.csv: 2,000 made-up wholesale orders, eight of which are wrong and one
entered twice.

orders_next_month.csv has 200 more, two of them wrong.
"""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

PRICES = {"coffee": 14.0, "tea": 8.5, "cocoa": 11.0, "sugar": 1.9, "oat milk": 2.6}
WAREHOUSES = {"North": ["Leeds", "York"], "South": ["Bristol", "Exeter"], "Wales": ["Cardiff"]}


def orders(count: int, first_number: int, start: date, days: int, seed: int) -> list[dict]:
    rng = np.random.default_rng(seed)
    rows = []
    for number, day in enumerate(np.sort(rng.integers(days, size=count)), first_number):
        product, region = str(rng.choice(list(PRICES))), str(rng.choice(list(WAREHOUSES)))
        quantity = int(rng.lognormal(3, 0.5)) + 1
        price = round(PRICES[product] * rng.normal(1, 0.04), 2)
        delivery = round(rng.gamma(6, 0.5), 1)
        rows.append(
            {
                "order_id": f"A-{number:05}",
                "date": start + timedelta(days=int(day)),
                "region": region,
                "warehouse": str(rng.choice(WAREHOUSES[region])),
                "product": product,
                "quantity": quantity,
                "unit_price": price,
                "total": round(quantity * price, 2),
                "delivery_days": None if rng.random() < 0.03 else delivery,
            }
        )
    return rows


def change(row: dict, **cells: object) -> None:
    """Change cells, keeping the total right unless it is one of them."""
    row.update(cells)
    if "total" not in cells:
        row["total"] = round(row["quantity"] * row["unit_price"], 2)


def main() -> None:
    rows = orders(2_000, 1, date(2025, 1, 1), 180, seed=0)
    change(rows[140], quantity=900)
    change(rows[415], total=round(rows[415]["total"] * 10, 2))
    change(rows[733], total=round(rows[733]["total"] / 2, 2))
    change(rows[902], product="sugar", unit_price=13.8)
    change(rows[1207], product="coffee", unit_price=2.1)
    change(rows[1388], region="Wales", warehouse="Leeds")
    change(rows[1650], region="North", warehouse="Exeter")
    change(rows[1871], delivery_days=45.0)
    rows[1493] |= {name: cell for name, cell in rows[1492].items() if name != "order_id"}
    later = orders(200, 2_001, date(2025, 7, 1), 31, seed=1)
    change(later[20], quantity=2_500)
    change(later[95], product="gift cards")
    for name, table in (("orders.csv", rows), ("orders_next_month.csv", later)):
        pl.DataFrame(table).write_csv(Path(__file__).with_name(name))


if __name__ == "__main__":
    main()

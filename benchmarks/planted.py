"""Tables from several trades, each with 20 planted rows: five each of four kinds of fault."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

PER_KIND = 5
_BLANK_SHARE = 0.02


@dataclass
class Planted:
    """A table, and for each planted row its kind of fault and the columns at fault."""

    frame: pl.DataFrame
    truth: dict[int, tuple[str, tuple[str, ...]]]


@dataclass
class _Draft:
    rng: np.random.Generator
    columns: dict[str, np.ndarray]
    truth: dict[int, tuple[str, tuple[str, ...]]] = field(default_factory=dict)

    def rows(self, kind: str, *at_fault: str, among: np.ndarray | None = None) -> np.ndarray:
        """Pick rows for one kind of fault."""
        size = len(next(iter(self.columns.values())))
        free = np.ones(size, dtype=bool) if among is None else among.copy()
        free[list(self.truth)] = False
        picked = self.rng.choice(np.flatnonzero(free), PER_KIND, replace=False)
        self.truth |= dict.fromkeys(picked.tolist(), (kind, at_fault))
        return picked

    def finish(self, decimals: dict[str, int], blanks: list[str]) -> Planted:
        frame = pl.DataFrame(self.columns).with_columns(
            pl.col(name).round(places) for name, places in decimals.items()
        )
        for name in blanks:
            blank = self.rng.random(len(frame)) < _BLANK_SHARE
            blank[list(self.truth)] = False
            frame = frame.with_columns(pl.when(pl.Series(~blank)).then(pl.col(name)))
        return Planted(frame, self.truth)


def _named(names: str, codes: np.ndarray) -> np.ndarray:
    return np.asarray(np.array(names.split(","), dtype="U24")[codes])


def shop(rng: np.random.Generator, n: int) -> Planted:
    """Orders, where total = units x price + shipping, and each carrier serves some regions."""
    product, region = rng.integers(8, size=n), rng.integers(4, size=n)
    carrier = (region + rng.integers(2, size=n)) % 4
    units = 1 + rng.poisson(2, n)
    price = np.array([4, 9, 15, 30, 55, 120, 400, 900])[product] * rng.lognormal(0, 0.08, n)
    shipping = rng.gamma(6, 1.5, n).round(2)
    draft = _Draft(rng, {"units": units})
    units[draft.rows("extreme", "units", "total")] = rng.integers(60, 400, PER_KIND)
    price[draft.rows("group", "price", "product", among=product < 3)] *= 8
    total = units * price.round(2) + shipping
    total[draft.rows("relation", "total", "units", "price")] *= rng.choice([0.6, 1.4], PER_KIND)
    rows = draft.rows("pair", "carrier", "region")
    carrier[rows] = (region[rows] + 2) % 4
    draft.columns |= {
        "product": _named("pen,mug,book,lamp,kettle,chair,phone,laptop", product),
        "region": _named("north,east,south,west", region),
        "carrier": _named("Swift,Heron,Tern,Kite", carrier),
        "price": price,
        "shipping": shipping,
        "total": total,
        "rating": rng.choice(5, n, p=[0.05, 0.05, 0.15, 0.35, 0.4]) + 1,
    }
    return draft.finish({"price": 2, "total": 2}, ["rating", "shipping", "carrier"])


def payroll(rng: np.random.Generator, n: int) -> Planted:
    """Payslips, where net = base + overtime - deductions, and pay follows role and country."""
    role = rng.choice(5, n, p=[0.35, 0.25, 0.2, 0.12, 0.08])
    country, years = rng.integers(3, size=n), rng.gamma(3, 2.5, n).round()
    office = 2 * country + rng.integers(2, size=n)
    base = np.array([2000, 2600, 3800, 5200, 9000])[role] * np.array([1, 0.7, 1.3])[country]
    base *= (1 + 0.015 * years) * rng.lognormal(0, 0.05, n)
    overtime = np.where(rng.random(n) < 0.4, rng.gamma(2, 90, n), 0).round(2)
    days = rng.binomial(23, 0.9, n)
    draft = _Draft(rng, {"years": years})
    base[draft.rows("group", "base", "role", among=role == 0)] *= 2.4
    rows = draft.rows("cluster", "days", "overtime", "years")
    days[rows], overtime[rows], years[rows] = 6, rng.normal(1100, 4, PER_KIND).round(2), 0
    deductions = (base * rng.normal(0.22, 0.015, n)).round(2)
    net = base.round(2) + overtime - deductions
    net[draft.rows("relation", "net", "base", "deductions")] += rng.uniform(90, 400, PER_KIND)
    rows = draft.rows("pair", "office", "country")
    office[rows] = (office[rows] + 2) % 6
    draft.columns |= {
        "role": _named("clerk,driver,analyst,engineer,director", role),
        "country": _named("France,Poland,Norway", country),
        "office": _named("Paris,Lyon,Kraków,Gdańsk,Oslo,Bergen", office),
        "days": days,
        "base": base,
        "overtime": overtime,
        "deductions": deductions,
        "net": net,
    }
    return draft.finish({"base": 2, "net": 2}, ["years", "deductions"])


def clinic(rng: np.random.Generator, n: int) -> Planted:
    """Visits, where body mass index follows from height and weight, and wards suit patients."""
    ward = rng.choice(4, n, p=[0.4, 0.2, 0.2, 0.2])
    female = (ward == 1) | (rng.random(n) < 0.45)
    age = rng.uniform(np.array([18, 19, 70, 25])[ward], np.array([85, 43, 98, 80])[ward])
    height = (rng.normal(177, 7, n) - 13 * female).round()
    weight = (rng.lognormal(3.24, 0.15, n) * (height / 100) ** 2).round(1)
    systolic = 100 + 0.5 * age + rng.normal(0, 11, n)
    glucose = rng.lognormal(1.7, 0.2, n)
    bmi = weight / (height / 100) ** 2
    draft = _Draft(rng, {"age": age})
    glucose[draft.rows("extreme", "glucose")] *= 18
    bmi[draft.rows("relation", "bmi", "weight", "height")] *= rng.choice([0.8, 1.25], PER_KIND)
    female[draft.rows("pair", "sex", "ward", among=ward == 1)] = False
    age[draft.rows("group", "age", "ward", among=ward == 2)] = rng.uniform(20, 35, PER_KIND)
    draft.columns |= {
        "ward": _named("general,maternity,geriatric,surgical", ward),
        "sex": _named("male,female", female.astype(int)),
        "height": height,
        "weight": weight,
        "bmi": bmi,
        "systolic": systolic,
        "diastolic": 0.5 * systolic + rng.normal(15, 6, n),
        "glucose": glucose,
        "nights": rng.negative_binomial(2, 0.4, n),
    }
    decimals = {"age": 0, "bmi": 1, "systolic": 0, "diastolic": 0, "glucose": 1}
    return draft.finish(decimals, ["glucose", "weight", "diastolic"])


def turbines(rng: np.random.Generator, n: int) -> Planted:
    """Sensor readings, where power is an S-shaped curve of the wind, and heat follows power."""
    model, wind = rng.integers(3, size=n), 8 * rng.weibull(2.2, n) + 1
    power = np.array([1500, 2000, 3000])[model] / (1 + np.exp(-(wind - 8) / 1.5))
    power *= rng.lognormal(0, 0.04, n)
    outside = rng.normal(10, 7, n)
    bearing = outside + 25 + power / 100 + rng.normal(0, 1.2, n)
    vibration, pressure = rng.lognormal(0, 0.25, n), rng.normal(5, 0.4, n)
    flow = 20 * pressure + rng.normal(0, 4, n)
    draft = _Draft(rng, {"wind": wind})
    vibration[draft.rows("extreme", "vibration")] = rng.uniform(9, 30, PER_KIND)
    bearing[draft.rows("relation", "bearing", "outside", among=outside < 8)] += 14
    rows = draft.rows("group", "power", "wind", among=wind > 10)
    bearing[rows] -= 0.7 * power[rows] / 100
    power[rows] *= 0.3
    rows = draft.rows("cluster", "pressure", "flow")
    pressure[rows], flow[rows] = rng.normal(5.8, 0.01, PER_KIND), rng.normal(84, 0.2, PER_KIND)
    draft.columns |= {
        "model": _named("V80,V90,V112", model),
        "power": power,
        "outside": outside,
        "bearing": bearing,
        "vibration": vibration,
        "pressure": pressure,
        "flow": flow,
    }
    decimals = dict.fromkeys(["wind", "power", "outside", "bearing", "flow"], 1)
    return draft.finish(decimals | {"vibration": 2, "pressure": 2}, ["outside", "vibration"])


def taxis(rng: np.random.Generator, n: int) -> Planted:
    """Trips, where the fare is a flag fall plus distance and time, and cash tips go unrecorded."""
    km = rng.lognormal(1.3, 0.7, n).round(1) + 0.3
    minutes = (km * rng.lognormal(1, 0.25, n) + 2).round()
    payment, service = rng.choice(3, n, p=[0.55, 0.3, 0.15]), rng.integers(3, size=n)
    payment[(service == 2) & (payment == 1)] = 0
    passengers = 1 + rng.binomial(3, 0.2, n)
    draft = _Draft(rng, {"km": km})
    rows = draft.rows("cluster", "km", "minutes")
    km[rows], minutes[rows] = 0.6, rng.integers(58, 61, PER_KIND)
    km[draft.rows("extreme", "km", "fare")] = rng.uniform(500, 3000, PER_KIND).round(1)
    fare = 3 + 1.6 * km + 0.35 * minutes
    fare[draft.rows("relation", "fare", "km", "minutes")] *= rng.uniform(1.4, 2, PER_KIND)
    tip = np.where(payment == 1, 0, fare * rng.uniform(0.08, 0.22, n))
    rows = draft.rows("pair", "payment", "service", among=service == 2)
    payment[rows], tip[rows] = 1, 0
    draft.columns |= {
        "minutes": minutes,
        "service": _named("street,rank,app", service),
        "payment": _named("card,cash,account", payment),
        "passengers": passengers,
        "fare": fare,
        "tip": tip,
    }
    return draft.finish({"km": 1, "fare": 2, "tip": 2}, ["passengers", "minutes"])


def loans(rng: np.random.Generator, n: int) -> Planted:
    """Loans, where the instalment is an annuity, and the rate follows the grade."""
    purpose, grade = rng.choice(4, n, p=[0.3, 0.2, 0.35, 0.15]), rng.integers(5, size=n)
    income = rng.lognormal(10.7, 0.45, n)
    amount = (income * np.array([0.4, 3.5, 0.1, 0.3])[purpose] * rng.lognormal(0, 0.3, n)).round(-2)
    months = np.where(purpose == 1, rng.choice([240, 360], n), rng.choice([24, 36, 60], n))
    rate = (3 + 2.5 * grade + rng.normal(0, 0.35, n)).round(2)
    security = np.array([1, 2, 0, 0])[purpose] * (rng.random(n) < np.where(purpose == 1, 1, 0.7))
    draft = _Draft(rng, {"income": income})
    income[draft.rows("extreme", "income")] *= 100
    rate[draft.rows("group", "rate", "grade", among=grade == 4)] -= 8
    security[draft.rows("pair", "security", "purpose", among=purpose == 2)] = 1
    instalment = amount * rate / 1200 / (1 - (1 + rate / 1200) ** -months.astype(float))
    instalment[draft.rows("relation", "instalment", "amount")] *= 0.4
    draft.columns |= {
        "purpose": _named("car,home,card,study", purpose),
        "grade": _named("A,B,C,D,E", grade),
        "security": _named("none,vehicle,property", security),
        "amount": amount,
        "months": months,
        "rate": rate,
        "instalment": instalment,
        "accounts": rng.poisson(4, n),
    }
    return draft.finish({"income": 0, "instalment": 2}, ["income", "accounts"])


TRADES: dict[str, Callable[[np.random.Generator, int], Planted]] = {
    trade.__name__: trade for trade in (shop, payroll, clinic, turbines, taxis, loans)
}

NOISES: dict[str, Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]] = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.uniform(size=shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "Poisson": lambda rng, shape: rng.poisson(3, size=shape).astype(float),
}

"""Write students.csv beside this script: 164 made-up students, and how their year ended."""

import csv
import random
from pathlib import Path

# For each column, a value's share of the students and what it adds to their standing.
COLUMNS = {
    "attendance": {"high": (4, 1.6), "medium": (4, 0.0), "low": (2, -2.2)},
    "previous_grade": {"A": (2, 2.0), "B": (3, 0.7), "C": (3, -0.6), "D": (2, -1.9)},
    "homework": {"always": (4, 0.8), "sometimes": (4, 0.0), "rarely": (2, -1.0)},
    "study_group": {"yes": (4, 0.3), "no": (6, 0.0)},
    "job": {"no job": (5, 0.1), "part-time": (4, 0.0), "full-time": (1, -0.6)},
    "commute": {"short": (6, 0.0), "long": (4, 0.0)},
}


def make_student(rng: random.Random) -> dict[str, str]:
    student = {
        column: rng.choices(list(values), [share for share, _ in values.values()])[0]
        for column, values in COLUMNS.items()
    }
    standing = rng.gauss(0, 0.45) + sum(COLUMNS[key][value][1] for key, value in student.items())
    outcome = "distinction" if standing > 1.7 else "pass" if standing > -0.9 else "fail"
    return student | {"outcome": outcome}


def main() -> None:
    rng = random.Random(0)
    with Path(__file__).with_suffix(".csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [*COLUMNS, "outcome"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(make_student(rng) for _ in range(164))


if __name__ == "__main__":
    main()

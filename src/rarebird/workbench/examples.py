"""The tables to try the workbench on."""

from dataclasses import dataclass, field, replace

from rarebird.core.examples import example_path
from rarebird.workbench.records import Upload
from rarebird.workbench.workspace import Workspace


@dataclass(frozen=True)
class Example:
    """`files` go with the table, under the options of `job` that take them."""

    title: str
    story: str
    job: str
    table: str
    files: dict[str, str] = field(default_factory=dict)

    def add_to(self, workspace: Workspace) -> Upload:
        table = workspace.add_copy(example_path(self.table))
        ids = {
            option: workspace.add_copy(example_path(name), owner=table.id).id
            for option, name in self.files.items()
        }
        return workspace.add(replace(table, suggested={self.job: ids}))


EXAMPLES = {
    "orders": Example(
        "Orders", "A wholesaler's orders, a few of them wrong.", "detect", "orders.csv"
    ),
    "students": Example("Students", "Who passes, and by what rules?", "classify", "students.csv"),
    "outbreak": Example(
        "Outbreak",
        "Monthly cases by district, with a map and weather.",
        "forecast",
        "outbreak/cases.csv",
        {
            "map": "outbreak/districts.geojson",
            "climate": "outbreak/weather.csv",
            "stations": "outbreak/stations.csv",
        },
    ),
}

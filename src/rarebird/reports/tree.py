"""A C4.5 tree as a picture, and as an outline that folds."""

import heapq
from collections.abc import Callable
from html import escape

import numpy as np

from rarebird.classifiers.c45 import C45Classifier, Costs
from rarebird.classifiers.c45.formatting import TreeFormatter
from rarebird.core.words import counted, percent
from rarebird.reports.charts import GREY, PALETTE
from rarebird.reports.page import Drawing

_LINE, _LINK, _CHARACTER, _LONGEST = 27, 20, 6.4, 40
_PICTURE_LINES, _PICTURE_BRANCHES, _PICTURE_INDENT = 24, 10, 620
# Browsers flatten elements nested some 500 deep.
_OUTLINE_LINES, _OUTLINE_BRANCHES, _OUTLINE_DEPTH, _OPEN_LINES = 1_500, 100, 60, 16
_BAR = 44

_OUTLINE_STYLE = """<style>
.rb-tree { font-size: 0.875rem; line-height: 1.8; white-space: nowrap; }
.rb-tree summary { cursor: pointer; }
.rb-tree details { margin: 0; padding: 0; }
.rb-tree details > :not(summary) {
  margin-left: 0.3em; padding-left: 1em; border-left: 1px solid #dfe4ea;
}
.rb-tree div::before { content: ""; display: inline-block; width: 1.05em; }
.rb-tree svg { margin: 0 0.5em; }
.rb-tree small { color: #52606d; font-size: inherit; }
</style>"""

# The children that are shown, for each node that is opened.
_Opened = dict[int, list[int]]


def tree_drawing(estimator: C45Classifier, costs: Costs = None) -> Drawing:
    """Draw the tree from left to right. Of a large one, draw the top, busiest branches first."""
    words = estimator.formatter(costs)
    left = {0: 1.0}

    def fits(node: int) -> bool:
        right = left[node] + _box_width(words, node) + _LINK
        left.update(dict.fromkeys(words.tree.children(node), right))
        return right < _PICTURE_INDENT

    opened = _heaviest(words, _PICTURE_LINES, _PICTURE_BRANCHES, fits)
    middle, notes, n_lines = _heights(words, opened)
    shapes, width = [], 0.0
    for node, height in middle.items():
        end = left[node] + _box_width(words, node)
        shapes += [
            _link(words, child, end, height, middle[child]) for child in opened.get(node, ())
        ]
        shapes.append(_box(words, node, left[node], height))
        if node not in opened:
            label, detail = _clipped(words.classes[words.predicted[node]]), _detail(words, node)
            shapes.append(_remark(end + 8, height, f"→ {label} ", detail))
            width = max(width, end + 40 + _CHARACTER * (1.15 * len(label) + len(detail)))
        elif node in notes:
            shapes.append(_remark(end + _LINK, notes[node], "", _others(words, node, opened)))
    markup = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{n_lines * _LINE}" '
        'role="img" aria-label="Decision tree" font-family="system-ui, sans-serif" font-size="12" '
        f'fill="#1f2933">{"".join(shapes)}</svg>'
    )
    size = counted(estimator.n_leaves_, "leaf", "leaves")
    part = "" if len(middle) == estimator.n_nodes_ else ", and this is its top"
    caption = f"The tree has {size}{part}. Each bar shows the classes of the rows that get there."
    caption += " Where rows have weights, all counts and shares are of weight."
    return Drawing("Decision tree", _legend(words) + markup, caption)


def folding_tree(estimator: C45Classifier, costs: Costs = None) -> Drawing:
    """List the tree as nested <details>, with its busiest branches open."""
    words = estimator.formatter(costs)
    depth = words.tree.depth
    opened = _heaviest(
        words, _OUTLINE_LINES, _OUTLINE_BRANCHES, lambda n: depth[n] < _OUTLINE_DEPTH
    )
    at_first = _heaviest(words, _OPEN_LINES, _OUTLINE_BRANCHES, lambda _: True).keys() | {0}
    parts: list[str] = []
    stack: list[int | str] = [0]
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            parts.append(node)
            continue
        line = escape(_heading(words, node)) + _icon(_BAR, _bar(words, node, 0, 0, _BAR, 9))
        if node in opened:
            start = "<details open>" if node in at_first else "<details>"
            parts.append(f"{start}<summary>{line}<small>{_rows(words, node)}</small></summary>")
            others = _others(words, node, opened)
            stack += [
                "</details>",
                others and f"<div><small>{others}</small></div>",
                *opened[node][::-1],
            ]
        else:
            label = escape(words.classes[words.predicted[node]])
            parts.append(f"<div>{line}<b>{label}</b> <small>{_detail(words, node)}</small></div>")
    markup = f'{_OUTLINE_STYLE}{_legend(words)}<div class="rb-tree">{"".join(parts)}</div>'
    return Drawing("The tree, branch by branch", markup, "Click a test to fold or unfold it.")


def _heaviest(
    words: TreeFormatter, n_lines: int, n_branches: int, fits: Callable[[int], bool]
) -> _Opened:
    """Open nodes, heaviest first, while the unopened ones take at most `n_lines` lines."""
    tree, opened, waiting = words.tree, _Opened(), [(0.0, 0)]
    while waiting:
        node = heapq.heappop(waiting)[1]
        children = tree.children(node)
        added = min(len(children), n_branches + 1) - 1
        if children and added < n_lines and fits(node):
            n_lines -= added
            by_weight = sorted(children, key=lambda child: -tree.weight[child])
            opened[node] = sorted(by_weight[: added + (len(children) == added + 1)])
            for child in opened[node]:
                heapq.heappush(waiting, (-tree.weight[child], child))
    return opened


def _heights(
    words: TreeFormatter, opened: _Opened
) -> tuple[dict[int, float], dict[int, float], int]:
    """Return the height of each node and of each note on further branches, and the lines used."""
    middle: dict[int, float] = {}
    notes: dict[int, float] = {}
    n_lines, stack = 0, [(0, False)]
    while stack:
        node, is_finished = stack.pop()
        if node in opened and not is_finished:
            stack += [(node, True), *((child, False) for child in opened[node][::-1])]
        elif node in opened:
            middle[node] = (middle[opened[node][0]] + middle[opened[node][-1]]) / 2
            if _others(words, node, opened):
                notes[node], n_lines = (n_lines + 0.5) * _LINE, n_lines + 1
        else:
            middle[node], n_lines = (n_lines + 0.5) * _LINE, n_lines + 1
    return middle, notes, n_lines


def _heading(words: TreeFormatter, node: int) -> str:
    if not node:
        return "All rows"
    sign, _, value = words.branch(node).partition(" ")
    if sign != "=" and len(value) > 13:
        value = f"{float(value):.13g}" if abs(float(value)) >= 1e6 else f"{float(value):.6g}"
    return f"{words.tested(words.tree.parent[node])} {sign.replace('<=', '≤')} {value}"


def _clipped(text: str) -> str:
    """Shorten in the middle, as the end holds the value."""
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[: half - 1]}…{text[-half:]}"


def _rows(words: TreeFormatter, node: int) -> str:
    return counted(round(words.tree.weight[node]), "row")


def _detail(words: TreeFormatter, node: int) -> str:
    if not words.tree.weight[node]:
        return "no rows"
    more = ", splits further" if words.tree.n_children[node] else ""
    return f"{percent(words.confidence(node), 0)} of {_rows(words, node)}{more}"


def _others(words: TreeFormatter, node: int, opened: _Opened) -> str:
    count = int(words.tree.n_children[node]) - len(opened[node])
    return f"and {counted(count, 'rarer value')}" if count else ""


def _box_width(words: TreeFormatter, node: int) -> float:
    return 16 + _CHARACTER * len(_clipped(_heading(words, node)))


def _box(words: TreeFormatter, node: int, left: float, middle: float) -> str:
    heading, width = _heading(words, node), _box_width(words, node)
    return (
        f"<g><title>{escape(heading)}: {_rows(words, node)}</title>"
        f'<rect x="{left:.0f}" y="{middle - 11:.0f}" width="{width:.0f}" height="22" '
        f'fill="#f0f3f6"/>{_bar(words, node, round(left), round(middle + 8), round(width), 3)}'
        f'<text x="{left + width / 2:.0f}" y="{middle + 3:.0f}" text-anchor="middle">'
        f"{escape(_clipped(heading))}</text></g>"
    )


def _remark(left: float, middle: float, bold: str, plain: str) -> str:
    return (
        f'<text x="{left:.0f}" y="{middle + 4:.0f}"><tspan font-weight="650">{escape(bold)}</tspan>'
        f'<tspan fill="#52606d">{plain}</tspan></text>'
    )


def _link(words: TreeFormatter, child: int, left: float, start: float, end: float) -> str:
    thickness = 1 + 4 * words.tree.weight[child] / words.tree.weight[0]
    turn = f"{left + _LINK / 2:.0f}"
    return (
        f'<path d="M{left:.0f} {start:.0f}H{turn}V{end:.0f}H{left + _LINK:.0f}" fill="none" '
        f'stroke="{GREY}" stroke-width="{thickness:.1f}" stroke-linejoin="round"/>'
    )


def _colours(words: TreeFormatter) -> dict[int, str]:
    """Give the heaviest classes a colour each, while the palette lasts."""
    heaviest = np.argsort(-words.tree.counts[0], kind="stable").tolist()
    return dict(zip(heaviest, PALETTE, strict=False))


def _bar(
    words: TreeFormatter, node: int, left: float, top: float, width: float, height: int
) -> str:
    parts = [f'<rect x="{left}" y="{top}" width="{width}" height="{height}" fill="#c5ccd4"/>']
    for label, colour in _colours(words).items():
        if words.tree.counts[node, label]:
            length = width * words.tree.probabilities[node, label]
            place = f'x="{left:.1f}" y="{top}" width="{length:.1f}" height="{height}"'
            parts.append(f'<rect {place} fill="{colour}"/>')
            left += length
    return "".join(parts)


def _icon(width: int, shapes: str) -> str:
    return f'<svg width="{width}" height="9" aria-hidden="true">{shapes}</svg>'


def _legend(words: TreeFormatter) -> str:
    keys = [(colour, _clipped(words.classes[label])) for label, colour in _colours(words).items()]
    keys += [("#c5ccd4", "others")] * (len(words.classes) > len(keys))
    swatch = _icon(14, '<rect width="9" height="9" fill="{}"/>')
    items = "&emsp; ".join(swatch.format(colour) + escape(name) for colour, name in keys)
    return f"<p><small>{items}</small></p>"

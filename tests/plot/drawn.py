"""Reading back what a figure shows."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure


def axes(*shape, layout="constrained"):
    return Figure(figsize=(12, 6), layout=layout).subplots(*shape)


def words(figure):
    """Render the figure, and return each piece of text as a reader sees it."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    return [node.text for node in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]


def notes(ax):
    return "\n".join(text.get_text() for text in ax.texts)


def points(display):
    return np.asarray(display.artist_.get_offsets())


def ordered(rows):
    return rows[np.argsort(rows[:, 0])]


def legend(display):
    """Return the name that the legend gives to each colour."""
    entries = zip(display.key_.legend_handles, display.key_.get_texts(), strict=True)
    return {to_hex(handle.get_color()): text.get_text() for handle, text in entries}


def names_of_points(display):
    """Return the class that a reader would give each point, from left to right."""
    names = legend(display)
    colors = display.artist_.get_facecolors()[np.argsort(points(display)[:, 0])]
    return [names[to_hex(color)] for color in colors]

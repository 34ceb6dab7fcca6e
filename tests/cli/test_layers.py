"""The includes follow the order of docs/architecture.md."""

import re

from harness import ROOT

# These declare the library's calls. The other public headers hold plain values.
CALLS = {"hsde/fit.hpp": "api", "hsde/fitted_model.hpp": "api"}


def layers():
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.split("| Folder | Holds |")[1].split("\n\n")[0]
    return re.findall(r"^\| `(\w+)` \|", table, re.M)


def upward_includes(order, files):
    for folder, name, text in files:
        for header in re.findall(r'^#include "(.+)"', text, re.M):
            home = CALLS.get(header, header.split("/")[0])
            if home != "hsde" and order.index(home) > order.index(folder):
                yield f"{name} includes {header}"


def sources():
    for path in (ROOT / "src").rglob("*.[ch]pp"):
        name = path.relative_to(ROOT / "src")
        yield name.parts[0], name, path.read_text()


def test_the_page_lists_every_folder():
    assert sorted(layers()) == sorted({folder for folder, _, _ in sources()})


def test_no_include_runs_up():
    assert not list(upward_includes(layers(), sources()))


def test_an_include_that_runs_up_is_found():
    for header in ("model/model.hpp", "hsde/fit.hpp"):
        assert list(upward_includes(layers(), [("parallel", "a.hpp", f'#include "{header}"')]))


def test_public_headers_include_only_each_other():
    for path in (ROOT / "include/hsde").iterdir():
        included = re.findall(r'^#include "(.+)"', path.read_text(), re.M)
        assert all(header.startswith("hsde/") for header in included), path

"""The manual's examples and links."""

import re

import pytest

from harness import BUILD, ROOT, run, succeed
from manual import filled_in

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_examples_of_text_ids_serve(host):
    texts, sharded = re.findall(
        r"```yaml\n(.*?)```", filled_in((ROOT / "docs/text-ids.md").read_text(), NODE_NUMBER=39), re.S
    )
    assert host(texts).init().start().lines("customer")[0].startswith("cus_")
    assert host(sharded).init().start().id("orders:21") % 16 == 5


def test_the_example_config_serves(host):
    generators = block("configuration.md", "yaml").removeprefix("node: {store: db}\n").split("stores:")[0]
    daemon = host("node: 39\n" + generators.replace("store: db", "scope: host")).init().start()
    assert daemon.ids("invoices", 2) == [38, 39]
    assert daemon.id("events") % 2**16 == 39


@pytest.mark.unsanitized
@pytest.mark.parametrize("language, compiler, lines", [("c", ["gcc"], 1), ("cpp", ["g++", "-std=c++17"], 5)])
def test_the_library_examples_build_and_print_ids(daemon, language, compiler, lines):
    source = daemon.folder / f"example.{language}"
    source.write_text(block("library.md", language))
    succeed(
        run(
            *compiler,
            "-Wall",
            "-Werror",
            f"-I{ROOT}/client-lib/include",
            source,
            f"-L{BUILD}/lib",
            "-lidmint",
            f"-Wl,-rpath,{BUILD}/lib",
            "-o",
            daemon.folder / "example",
        )
    )
    assert len(set(succeed(run(daemon.folder / "example", env=daemon.client_environment())).split())) == lines


def test_the_example_frames_are_the_golden_ones():
    rows = re.search(r"```\n(d1 01.*?)```", (ROOT / "docs/protocol.md").read_text(), re.S)[1].splitlines()
    for name, column in (("next-request", slice(0, 24)), ("next-reply", slice(49, 73))):
        golden = re.sub("#.*", "", (ROOT / f"tests/unit/golden/{name}.hex").read_text())
        assert bytes.fromhex("".join(row[column] for row in rows)) == bytes.fromhex(golden)

"""The manual's examples and links."""

import re

import pytest

from harness import BUILD, ROOT, run, succeed
from manual import doc_blocks, filled_in

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "client-lib/examples/README.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_pages_that_the_product_names_exist():
    """In messages, --help, comments, man pages and the shipped config."""
    folders = "daemon", "protocol", "client-lib", "config", "systemd", "docs/man"
    built = "--exclude-dir=target", "--exclude-dir=node_modules"
    named = succeed(run("grep", "-rhoIE", *built, r"\b[a-z-]+\.md\b", *folders, cwd=ROOT)).split()
    assert "monitoring.md" in named and set(named) <= {page.name for page in PAGES}


def test_files_that_the_manual_names_exist():
    for page in "CONTRIBUTING.md", "docs/architecture.md":
        named = re.findall(r"`([\w./-]+(?:/|\.[ch]pp))`", (ROOT / page).read_text())
        folders = [ROOT, ROOT / "tests/integration", *ROOT.glob("daemon/*/"), *ROOT.glob("daemon/core/*/")]
        assert named and [name for name in named if not any((folder / name).exists() for folder in folders)] == []


def test_the_readmes_first_id():
    (transcript,) = doc_blocks("../README.md", "idmint", "console")
    command, shown = transcript.removeprefix("$ ").splitlines()
    printed = succeed(run("sh", "-ec", command.replace("build/", f"{BUILD}/"))).strip()
    assert printed.isdigit() and len(printed) == len(shown)


def test_the_examples_of_text_ids_serve(host):
    texts, sharded = (
        filled_in(*doc_blocks("id-types.md", heading, "yaml"), NODE_NUMBER=39)
        for heading in ("Text IDs", "An ID that carries its user's shard")
    )
    assert host(texts).init().start().lines("customer")[0].startswith("cus_")
    assert host(sharded).init().start().id("orders:21") % 16 == 5


def test_the_example_config_serves(host):
    (config,) = doc_blocks("configuration.md", "Configuration", "yaml")
    generators = config.removeprefix("node: {store: db}\n").split("stores:")[0]
    daemon = host("node: 39\n" + generators.replace("store: db", "scope: host")).init().start()
    assert daemon.ids("invoices", 2) == [38, 39]
    assert daemon.id("events") % 2**16 == 39


@pytest.mark.unsanitized
@pytest.mark.parametrize("language, compiler, lines", [("c", ["gcc"], 1), ("cpp", ["g++", "-std=c++17"], 5)])
def test_the_library_examples_build_and_print_ids(daemon, language, compiler, lines):
    source = daemon.folder / f"example.{language}"
    source.write_text(*doc_blocks("c.md", "C and C++", language))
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

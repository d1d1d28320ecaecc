"""The recipes of docs/node.md on PostgreSQL, and each way of installing the Node client."""

import json
import shutil
from pathlib import Path

import pytest

import node_client
from harness import assert_distinct, clean_environment, run, succeed
from languages import digest_of, installed
from manual import doc_blocks
from node_client import clean_copy, empty_project, npm

LIBRARIES = Path(__file__).parent / "node_recipes"
TABLES = """
    CREATE TABLE "Order" (id bigint PRIMARY KEY, cart text UNIQUE);
    CREATE TABLE "Line" (id bigint PRIMARY KEY, "orderId" bigint NOT NULL REFERENCES "Order");
"""
TSC_FLAGS = "--strict --skipLibCheck --experimentalDecorators --target es2022 --module nodenext --types node".split()


@pytest.fixture(scope="session")
def libraries():
    def install(folder):
        for name in "package.json", "package-lock.json":
            shutil.copy(LIBRARIES / name, folder)
        npm("ci", "--ignore-scripts", cwd=folder)

    return installed("npm", f"node-recipes-{digest_of(LIBRARIES)}", install) / "node_modules"


@pytest.fixture
def postgres(postgres):
    postgres.sql(TABLES)
    return postgres


@pytest.fixture
def daemon(host):
    # With an odd node in the low bits, a double rounds every ID.
    config = "node: 39\ngenerators: {snowflake: {type: snowflake, layout: 'time:41,sequence:12,node:10'}}"
    return host(config).init().start()


# Recipes.


@pytest.fixture
def project(scratch, libraries):
    folder = node_client.project(scratch())
    for library in libraries.iterdir():
        if library.name != ".package-lock.json":
            (folder / "node_modules" / library.name).symlink_to(library)
    (folder / "ids.ts").write_text(*doc_blocks("node.md", "Recipes", "ts"))
    return folder


@pytest.fixture
def follow(project, daemon, postgres):
    """Checks the types of a recipe's blocks and the code around them, runs it all, and gives the printed JSON."""

    def follow(heading, *around):
        blocks = doc_blocks("node.md", heading, "ts")
        url = f"postgresql://postgres@127.0.0.1:{postgres.port}/ids"
        start = f'import {{ ids, replacer }} from "./ids.js";\nconst url = "{url}";\n'
        (project / "main.ts").write_text(start + "".join(a + b for a, b in zip(around, [*blocks, ""], strict=True)))
        succeed(run("node_modules/.bin/tsc", *TSC_FLAGS, "main.ts", cwd=project, timeout=600))
        printed = succeed(run("node", "main.js", cwd=project, env=daemon.client_environment()))
        return [json.loads(line) for line in printed.splitlines()]

    return follow


def as_tables(*orders):
    return {order["id"]: sorted((line["id"], line["orderId"]) for line in order["lines"]) for order in orders}


def assert_shows_the_tables(postgres, orders, rows):
    """The JSON has each key and foreign key as a string, with the database's own digits."""
    lines = postgres.sql('SELECT id::text, "orderId"::text FROM "Line" ORDER BY 1')
    stored = {id: [line for line in lines if line[1] == id] for (id,) in postgres.sql('SELECT id::text FROM "Order"')}
    assert as_tables(*orders) == stored
    ids = [int(id) for id in (*stored, *(id for id, _ in lines))]
    assert assert_distinct(ids) == rows and all(id % 1024 == 39 and id > 2**53 for id in ids)


def test_prisma(project, follow, postgres):
    (models,) = doc_blocks("node.md", "Prisma", "prisma")
    (project / "schema.prisma").write_text(
        'generator client {\nprovider = "prisma-client"\noutput = "generated"\nimportFileExtension = "js"\n}\n'
        'datasource db {\nprovider = "postgresql"\n}\n' + models
    )
    # Prisma would download its engine for migrations, which this doesn't use, and look for updates.
    offline = clean_environment(PRISMA_SCHEMA_ENGINE_BINARY="/bin/false", CHECKPOINT_DISABLE=1)
    succeed(run("node_modules/.bin/prisma", "generate", cwd=project, env=offline))
    before = """
        import { PrismaPg } from "@prisma/adapter-pg";
        import { PrismaClient } from "./generated/client.js";
        const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: url }) });
    """
    after = """
        console.log(json);
        console.log(JSON.stringify(found, replacer));
        // @ts-expect-error
        const nestedWithoutId = () => prisma.order.create({ data: { id: 1n, lines: { create: [{}] } } });
        // @ts-expect-error
        const batchWithoutId = () => prisma.order.createMany({ data: [{}] });
        await prisma.order.createMany({ data: (await ids.take(50)).map((id) => ({ id })) });
        console.log(JSON.stringify(await prisma.order.findMany({ include: { lines: true } }), replacer));
        await prisma.$disconnect();
    """
    order, found, everything = follow("Prisma", before, after)
    assert found == {"id": order["id"]}
    assert_shows_the_tables(postgres, everything, rows=53)
    assert len(order["lines"]) == 2 and as_tables(order).items() <= as_tables(*everything).items()


def test_drizzle(follow, postgres):
    before = """
        import { relations } from "drizzle-orm";
        import { drizzle } from "drizzle-orm/node-postgres";
        const db = drizzle(url);
    """
    after = """
        console.log(json);
        console.log(JSON.stringify(found, replacer));
        await addOrder.execute({ id: await ids.next() });
        console.log(JSON.stringify(await db.select().from(orders), replacer));
        const joined = await db.select().from(lines).innerJoin(orders, eq(lines.orderId, orders.id));
        console.log(JSON.stringify({ ...joined[0].Order, lines: joined.map((row) => row.Line) }, replacer));
        const ofLines = relations(lines, ({ one }) => ({
            order: one(orders, { fields: [lines.orderId], references: [orders.id] }),
        }));
        const related = drizzle(db.$client, { schema: { orders, lines, ofLines } });
        console.log(JSON.stringify(await related.query.lines.findFirst({ with: { order: true } }), replacer));
        await db.$client.end();
    """
    order, found, everything, joined, line = follow("Drizzle", before, after)
    assert found == {"id": order["id"]}
    assert_shows_the_tables(postgres, [*({**each, "lines": []} for each in everything), order], rows=5)
    assert as_tables(joined) == as_tables(order)
    assert line["order"]["id"] != order["id"], "Drizzle no longer rounds, so the manual need not warn of it"


def test_typeorm(follow, postgres):
    postgres.sql('CREATE TABLE "Old" (id bigserial PRIMARY KEY)')
    between = """
        import { DataSource, PrimaryGeneratedColumn } from "typeorm";
        @Entity("Old") class Old { @PrimaryGeneratedColumn({ type: "bigint" }) id!: string; }
        const source = new DataSource({ type: "postgres", url, entities: [Order, Line, Old], subscribers: [GiveIds] });
        const orders = (await source.initialize()).getRepository(Order);
        const print = (value: unknown) => console.log(JSON.stringify(value));
        print(await orders.save([{ cart: "c7", lines: [{}, {}] }, orders.create({ lines: [{}] })]));
    """
    after = """
        const [same, fresh] = [{ cart: "c7" }, { cart: "c8" }];
        await orders.upsert(same, ["cart"]);
        print([identifiers, (await orders.upsert([same, fresh], ["cart"])).identifiers]);
        await orders.upsert({ id: String(await ids.next()), cart: "c7" }, ["cart"]);
        await orders.insert([{}, {}, { ...fresh, id: undefined, cart: "c9" }]);
        print(await orders.find({ relations: { lines: true } }));
        print(await source.getRepository(Old).save({}));
        await source.destroy();
    """
    saved, upserted, everything, old = follow("TypeORM", "", between, after)
    assert_shows_the_tables(postgres, everything, rows=9)
    assert len(saved) == 2 and as_tables(*saved).items() <= as_tables(*everything).items()
    keys = {order["cart"]: {"id": order["id"]} for order in everything}
    assert upserted == [[keys["c7"]], [keys["c7"], keys["c8"]]] and keys["c7"]["id"] == saved[0]["id"]
    assert old == {"id": "1"}


# Installing.

TRY_BOTH_CALLS = """
    import { Generator } from "idmint";
    const orders = new Generator("snowflake");
    orders.next().then((id) => console.log(typeof id)).then(() => console.log(typeof orders.nextSync()))
        .catch((error) => console.log(error.message));
"""


def try_both_calls(daemon, project, program="main.js"):
    (project / "main.js").write_text(TRY_BOTH_CALLS)
    return run("node", program, cwd=project, env=daemon.client_environment())


def assert_has_addon(daemon, project):
    result = try_both_calls(daemon, project)
    assert (succeed(result), result.stderr) == ("bigint\nbigint\n", "")


def assert_lacks_addon(result, remedy):
    awaited, refusal = succeed(result).splitlines()
    assert awaited == "bigint" and remedy in refusal and remedy in result.stderr


@pytest.mark.parametrize("way", ["link", "copy", "tarball"])
def test_each_of_the_manuals_installs_from_a_fresh_clone(daemon, scratch, way):
    (block,) = doc_blocks("node.md", "Node.js", "sh")
    (command,) = (line for line in block.splitlines() if f"# a {way}" in line)
    checkout, project = scratch() / "a checkout", empty_project(scratch())
    clean_copy(checkout)
    succeed(run("sh", "-ec", "git init --quiet && git add .", cwd=checkout))

    # Production leaves out development dependencies, such as TypeScript.
    env = clean_environment(CHECKOUT=checkout, NODE_ENV="production")
    succeed(run("sh", "-ec", command, cwd=project, env=env, timeout=900))
    assert succeed(run("git", "ls-files", "--others", "--modified", "--exclude-standard", cwd=checkout)) == ""
    if way != "link":
        shutil.rmtree(checkout)
    assert_has_addon(daemon, project)


def test_with_no_compiler_it_installs_and_says_what_is_missing(daemon, scratch):
    project = empty_project(scratch())
    npm("install", node_client.tarball(), cwd=project, env=clean_environment(CXX="/absent/c++"))
    assert_lacks_addon(try_both_calls(daemon, project), "/absent/c++ is not installed; install a C++20 compiler")
    npm("rebuild", "idmint", cwd=project)
    assert_has_addon(daemon, project)


def test_pnpm(daemon, scratch, libraries):
    def add(what):
        project = empty_project(scratch())
        flags = "--store-dir", scratch(), "--offline", "--config.update-notifier=false"
        succeed(run(libraries / ".bin/pnpm", "add", what, *flags, cwd=project))
        return try_both_calls(daemon, project)

    assert_lacks_addon(add(node_client.tarball()), "pnpm approve-builds")
    assert "run `npm pack` on that folder" in add(clean_copy(scratch())).stderr


def test_a_bundle(daemon, project):
    def bundled(*flags):
        (project / "main.js").write_text(TRY_BOTH_CALLS)
        esbuild = "node_modules/.bin/esbuild", "main.js", "--bundle", "--platform=node", "--outfile=out/main.cjs"
        succeed(run(*esbuild, *flags, cwd=project))
        return try_both_calls(daemon, project, "out/main.cjs")

    assert_lacks_addon(bundled(), "mark idmint as external")
    assert succeed(bundled("--external:idmint")) == "bigint\nbigint\n"


def test_the_types_serve_commonjs_and_es_modules_without_nodes_own(scratch, libraries):
    project = node_client.project(scratch())
    for name in "a.cts", "b.mts":
        (project / name).write_text("""
            import { Generator } from "idmint";
            const id: Promise<bigint> = new Generator("orders").next();
            // @ts-expect-error
            new Generator("orders").toText(5);
        """)
    succeed(run(libraries / ".bin/tsc", "--strict", "--noEmit", "--module", "node16", "a.cts", "b.mts", cwd=project))

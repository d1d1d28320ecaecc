"""The code of docs/go.md in projects outside the checkout, and the Go client on other platforms."""

import json
import platform
import re

import pytest

import go_client
from go_client import go
from harness import BIN, assert_distinct, increasing, run, succeed
from languages import turn_with
from manual import doc_blocks

LIBRARIES = [
    "gorm.io/gorm@v1.31.2",
    "gorm.io/driver/postgres@v1.6.3",
    "github.com/jackc/pgx/v5/stdlib@v5.14.1",
    "github.com/google/uuid@v1.6.0",
]
PACKAGES = ["context", "database/sql", "encoding/json", "errors", "fmt", "idmint", "net/http", "os", "time"]
PACKAGES += ["gorm.io/gorm/clause"]
PACKAGES += [library.partition("@")[0] for library in LIBRARIES]

SHARED = """
var ctx = context.Background()

func check(err error) { if err != nil { panic(err) } }
func must[T any](value T, err error) T { check(err); return value }
func show(value any) { fmt.Println(string(must(json.Marshal(value)))) }
"""
REAL_IDS = 'var ids = must(idmint.Open("snowflake"))'


def recipe(heading):
    (block,) = doc_blocks("go.md", heading, "go")
    return block


@pytest.fixture
def daemon(host):
    return host().init().start()


@pytest.fixture
def project(scratch):
    return go_client.new_project(scratch())


@pytest.fixture
def shown_by(project, daemon):
    """Runs a program of those declarations and that main, and gives each value that it shows as JSON."""

    def shown_by(*declarations, main, **variables):
        code = "\n".join([SHARED, *declarations, f"func main() {{{main}}}"])
        used = [path for path in PACKAGES if re.search(rf"\b{path.rpartition('/')[2]}\.[A-Z]", code)]
        (project / "main.go").write_text("package main\n" + "".join(f'import "{path}"\n' for path in used) + code)
        with turn_with("go"):
            go("get", *LIBRARIES, cwd=project)
            program = go_client.build(project)
        return list(map(json.loads, succeed(run(program, env=daemon.client_environment(**variables))).splitlines()))

    return shown_by


@pytest.fixture
def database(postgres):
    postgres.address = f"host={postgres.folder} port={postgres.port} user=postgres dbname=ids"
    return postgres


def test_the_first_program_builds_from_a_vendored_copy_with_no_cgo(project, daemon):
    (project / "main.go").write_text(recipe("Taking IDs"))
    go("mod", "vendor", cwd=project)
    assert (project / "vendor/idmint/generator.go").exists()
    go("build", "-mod=vendor", cwd=project, CGO_ENABLED=0, GOPROXY="off")
    assert daemon.id() < int(succeed(run(project / "app", env=daemon.client_environment()))) < daemon.id()


def test_errors_and_the_fake(shown_by):
    main = """
        show(must(ids.NextN(ctx, 3)))
        _, err := ids.FromText(ctx, "tea")
        show(statusOf(err))
        _, err = must(idmint.Open("snowflak")).Next(ctx)
        show(statusOf(err))
        _, err = must(idmint.Open("snowflake", idmint.WithSocket("absent"), idmint.WithTimeout(1e7))).Next(ctx)
        show(statusOf(err))
        _, err = ids.NextN(ctx, -1)
        show(statusOf(err))
        check(ids.Close())
        _, err = ids.FromText(ctx, "1")
        show(statusOf(err))
    """
    ids, *statuses = shown_by(recipe("Errors"), recipe("The fake"), main=main)
    assert len(ids) == 3 and increasing(ids) and statuses == [400, 500, 503, 500, 503]


def test_database_sql(shown_by, database):
    database.sql("CREATE TABLE payments (id bigint PRIMARY KEY, order_id bigint); CREATE TABLE events (id uuid)")
    main = """
        db := must(sql.Open("pgx", os.Getenv("DATABASE")))
        var payment Payment
        check(json.Unmarshal([]byte(`{"order_id": "9007199254740993"}`), &payment))
        check(addPayment(ctx, db, &payment))
        show(payment)

        event := must(must(idmint.Open("uuid7")).NextUUID(ctx))
        var stored idmint.UUID
        var absent *idmint.UUID
        check(db.QueryRow("INSERT INTO events VALUES ($1) RETURNING id, NULL::uuid", event).Scan(&stored, &absent))
        show([]any{event, stored, uuid.UUID(event), uuid.UUID(event).Version(), absent})
    """
    pgx = "var _ stdlib.Driver"
    payment, uuids = shown_by(REAL_IDS, pgx, recipe("database/sql"), main=main, DATABASE=database.address)
    ((id, order_id),) = database.sql("SELECT id, order_id FROM payments")
    assert payment == {"id": str(id), "order_id": "9007199254740993"} and id > order_id == 2**53 + 1
    ((event,),) = database.sql("SELECT id::text FROM events")
    assert uuids == [event, event, event, 7, None]


def test_gorm(shown_by, database, daemon):
    event = 'type Event struct { ID idmint.UUID `gorm:"type:uuid"` }'
    main = """
        db := must(gorm.Open(postgres.Open(os.Getenv("DATABASE")))).WithContext(ctx)
        check(db.AutoMigrate(&Order{}, &Item{}, &Event{}))
        first := Order{Items: make([]Item, 2)}
        check(db.Create(&first).Error)
        check(db.Model(&first).Association("Items").Append(&Item{}))
        check(db.Save(&first).Error)
        batch := make([]Order, 5)
        for i := range batch { batch[i].Items = make([]Item, 2) }
        check(db.CreateInBatches(&batch, 2).Error)
        show(append([]Order{first}, batch...))

        event, found := Event{must(must(idmint.Open("uuid7")).NextUUID(ctx))}, Event{}
        check(db.Create(&event).Error)
        check(db.First(&found, "id = ?", event.ID).Error)
        show(found == event)

        check(ids.Close())
        show(errors.Is(db.Create(&Order{}).Error, idmint.ErrClosed))
    """
    before = daemon.id()
    orders, *checks = shown_by(REAL_IDS, recipe("GORM"), event, main=main, DATABASE=database.address)
    assert checks == [True, True]
    assert [len(order["items"]) for order in orders] == [3, 2, 2, 2, 2, 2]
    assert all(item["order_id"] == order["id"] for order in orders for item in order["items"])
    items = sorted((item["id"], item["order_id"]) for order in orders for item in order["items"])
    assert items == sorted(database.sql("SELECT id::text, order_id::text FROM items"))
    ids = [id for (id,) in database.sql("SELECT id FROM orders UNION ALL SELECT id FROM items")]
    assert assert_distinct(ids) == 19 and before < min(ids) < max(ids) < daemon.id()
    defaults = "SELECT column_default FROM information_schema.columns WHERE table_name IN ('orders', 'items')"
    assert set(database.sql(defaults)) == {(None,)}


CUSTOMER = """
type Customer struct { Model; Mail string `gorm:"unique"`; Name string; Notes []Note }
type Note struct { Model; CustomerID int64 }
var db = must(gorm.Open(postgres.Open(os.Getenv("DATABASE"))))
"""


def test_gorm_keeps_its_times_and_soft_deletes_on_a_table_of_its_own_model(shown_by, database):
    main = """
        type customer struct { gorm.Model; Mail string `gorm:"unique"` }
        check(db.AutoMigrate(&customer{}))
        earlier := customer{Mail: "earlier"}
        check(db.Create(&earlier).Error)
        check(db.Delete(&earlier).Error)

        check(db.AutoMigrate(&Customer{}, &Note{}))
        check(db.AutoMigrate(&Customer{}, &Note{}))
        both := []Customer{{Mail: "deleted"}, {Mail: "kept"}}
        check(db.Create(&both).Error)
        check(db.Delete(&both[0]).Error)
        var found []string
        check(db.Model(&Customer{}).Pluck("mail", &found).Error)
        show(found)
    """
    assert shown_by(REAL_IDS, recipe("GORM"), CUSTOMER, main=main, DATABASE=database.address) == [["kept"]]
    rows = "SELECT mail, id > 2^53, created_at <= updated_at, deleted_at IS NOT NULL FROM customers ORDER BY id"
    assert database.sql(rows) == [
        ("earlier", False, True, True),
        ("deleted", True, True, True),
        ("kept", True, True, False),
    ]


def test_a_gorm_upsert_keeps_the_stored_key_and_gives_it_to_the_children(shown_by, database):
    main = """
        check(db.AutoMigrate(&Customer{}, &Note{}))
        stored := []Customer{{Mail: "a"}, {Mail: "b"}}
        check(db.Create(&stored).Error)
        upsert := clause.OnConflict{Columns: []clause.Column{{Name: "mail"}}, UpdateAll: true}
        one := Customer{Mail: "a", Name: "new", Notes: make([]Note, 1)}
        check(db.Clauses(upsert).Create(&one).Error)
        batch := []Customer{{Mail: "c", Name: "new", Notes: []Note{{}}}, {Mail: "b", Name: "new", Notes: []Note{{}}}}
        check(db.Clauses(upsert).Create(&batch).Error)
        show([]int64{stored[0].ID, stored[1].ID})
        show([]int64{one.ID, batch[1].ID, batch[0].ID})

        partly := []Customer{{Mail: "a"}, {Mail: "d"}}
        show(db.Clauses(clause.OnConflict{DoNothing: true}).Create(&partly).RowsAffected)
        show(partly[1].ID)
    """
    stored, upserted, affected, new = shown_by(REAL_IDS, recipe("GORM"), CUSTOMER, main=main, DATABASE=database.address)
    assert upserted[:2] == stored and increasing(upserted)
    rows = "SELECT customers.id, name FROM customers JOIN notes ON customer_id = customers.id ORDER BY mail"
    assert database.sql(rows) == [(id, "new") for id in upserted]
    assert database.sql("SELECT id FROM customers WHERE mail = 'd'") == [(new,)]
    assert affected == 2, "as the manual warns, GORM counts the row that it skipped"


@pytest.mark.parametrize("system, processor", [("darwin", "arm64"), ("windows", "amd64")])
def test_the_client_and_its_tests_compile_for(system, processor):
    assert go("vet", ".", GOOS=system, GOARCH=processor) == ""


def test_on_a_32_bit_processor():
    """An x86-64 kernel runs 32-bit programs, so there the client's tests run too. Others only compile them."""
    command = ("test", "-count=1") if platform.machine() == "x86_64" else ("vet",)
    assert "FAIL" not in go(*command, ".", GOARCH=386, IDMINT_BIN=BIN)

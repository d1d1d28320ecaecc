// The Node.js service of test_services.py, which says what it does.

import { Generator } from "idmint";
import pg from "pg";

const db = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const [ids, numbers, invoices, events] = ["snowflake", "number", "invoice", "uuid7"].map((name) => new Generator(name));

let rows = 0;
let isStopping = false;
process.stdin.on("end", () => (isStopping = true)).resume();

async function work(nextId) {
  while (!isStopping) {
    const tenant = String(++rows % 5);
    const row = [nextId(), tenant, numbers.next(tenant), invoices.nextText(), events.nextUuid()];
    await db.query("INSERT INTO orders VALUES ('node', $1, $2, $3, $4, $5)", await Promise.all(row));
  }
}

await Promise.all([work(() => ids.next()), work(() => ids.next()), work(() => ids.nextSync())]);
await db.end();
console.log(rows);

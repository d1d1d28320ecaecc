"""The Python service of test_services.py, which says what it does."""

import concurrent.futures
import itertools
import os
import sys
import threading

import idmint
import psycopg2

ids, numbers, invoices, events = map(idmint.Generator, ("snowflake", "number", "invoice", "uuid7"))
rows, stopping = itertools.count(), threading.Event()


def work():
    db = psycopg2.connect(os.environ["DATABASE_URL"])
    db.autocommit = True
    while not stopping.is_set():
        tenant = str(next(rows) % 5)
        row = ids.next(), tenant, numbers.next(tenant), invoices.next_text(), str(events.next_uuid())
        db.cursor().execute("INSERT INTO orders VALUES ('python', %s, %s, %s, %s, %s)", row)


with concurrent.futures.ThreadPoolExecutor() as threads:
    workers = [threads.submit(work) for _ in range(3)]
    sys.stdin.read()
    stopping.set()
for worker in workers:
    worker.result()
print(next(rows))

"""One cell of the grid, through the Python client. grid.py says what the arguments mean, and calls main."""

import itertools
import statistics
import threading
import time

import idmint


class Snowflake:
    """The class that apps paste in, with a sequence field too wide to be the limit."""

    def __init__(self):
        self.lock, self.tick, self.sequence = threading.Lock(), 0, 0

    def next(self):
        with self.lock:
            tick = time.time_ns() // 1_000_000 - 1_288_834_974_657
            self.sequence = 0 if tick > self.tick else self.sequence + 1
            self.tick = max(tick, self.tick)
            return self.tick << 22 | 1 << 21 | self.sequence


def main(name, gives, key_count, pace_ms, count):
    methods = {"integer": "next", "uuid": "next_uuid", "text": "next_text"}
    take = getattr(idmint.Generator(name), methods[gives]) if name else Snowflake().next
    arguments = itertools.cycle([(str(100_000 + 37 * key),) for key in range(key_count)] or [()])
    for key in itertools.islice(arguments, key_count + 3):
        take(*key)

    keys = list(itertools.islice(arguments, count))
    if pace_ms:
        ids, waits = [], []
        for key in keys:
            time.sleep(pace_ms / 1000)
            asked = time.perf_counter_ns()
            id = take(*key)
            waits.append(time.perf_counter_ns() - asked)
            ids.append(id)
        print(statistics.median(waits))
    else:
        started = time.perf_counter_ns()
        ids = [take(*key) for key in keys]
        print((time.perf_counter_ns() - started) / count)
    assert len(set(zip(keys, ids, strict=True))) == count

"""What only the Python client has to cope with. test_python_client.py runs each case in a process of its own.

The daemon's generators are in CONFIG there. No timeout here is ever meant to pass, so a stuck call hangs its case.
"""

import asyncio
import concurrent.futures
import contextlib
import copy
import ctypes
import enum
import functools
import gc
import inspect
import itertools
import os
import pickle
import signal
import socket
import sys
import threading
import time
import tracemalloc
import uuid
from unittest import mock

import idmint

FOREVER = 3600


def blocking(name):
    return idmint.Generator(name, timeout=FOREVER)


def awaitable(name):
    return idmint.AsyncGenerator(name, timeout=FOREVER)


def increasing(values):
    return all(a < b for a, b in zip(values, values[1:]))


def assert_distinct(*lists):
    assert len(set().union(*lists)) == sum(map(len, lists)) > 0


def failure(kind, call, *arguments):
    try:
        call(*arguments)
    except kind as error:
        return error
    raise AssertionError(f"{call} took {arguments}")


def descriptors():
    return {int(name) for name in os.listdir("/proc/self/fd") if os.path.exists(f"/proc/self/fd/{name}")}


def signal_daemon(which):
    os.kill(int(os.environ["DAEMON_PID"]), which)


@contextlib.contextmanager
def paused_daemon():
    signal_daemon(signal.SIGSTOP)
    yield
    signal_daemon(signal.SIGCONT)


def in_threads(count, function):
    with concurrent.futures.ThreadPoolExecutor(count) as threads:
        return list(threads.map(lambda _: function(), range(count)))


def start_waiting_thread(generator, results):
    """Returns once the new thread is in the handle's queue for the daemon."""
    queue = generator._states.get().queue
    last = queue._last
    thread = threading.Thread(target=lambda: results.append(generator.next()))
    thread.start()
    while queue._last is last:
        time.sleep(0.001)
    return thread


def in_child(function, fork=os.fork):
    """Gives a function that waits for the child's result."""
    reading, writing = os.pipe()
    if (child := fork()) == 0:
        try:
            os.write(writing, pickle.dumps(function()))
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(0)
    os.close(writing)

    def result():
        with open(reading, "rb") as pipe, contextlib.ExitStack() as stack:
            stack.callback(os.waitpid, child, 0)
            return pickle.load(pipe)

    return result


class Order:
    """Checks that each call's ID is above all that were returned before the call began."""

    def __init__(self):
        self.lock, self.highest, self.ids = threading.RLock(), 0, []

    def record(self, floor, *ids):
        assert increasing([floor, *ids]), (floor, ids)
        with self.lock:
            self.highest = max(self.highest, *ids)
            self.ids += ids


def at_step(step, action, call):
    """Makes the call, and does the action at the nth point in it where Python would run a signal handler."""
    steps = itertools.count()
    done = []

    def hook(frame, event, _):
        if event in ("call", "c_return") and frame.f_code is not at_step.__code__ and next(steps) == step:
            done.append(True)
            action()

    sys.setprofile(hook)
    try:
        call()
    finally:
        sys.setprofile(None)
    return bool(done)


def each_step(trial):
    """Gives the trial each step of a handle's second call, which may bring a loan, and of its eighth.

    With no loan, the first seven use up batches of 1, 2 and 4. The trial says whether its call had that many steps.
    """
    steps = [next(step for step in itertools.count() if not trial(calls_before, step)) for calls_before in (1, 7)]
    assert steps[0] > 50


# Threads.


def case_threads_get_ids_in_one_order():
    assert "t" not in sys.abiflags or not sys._is_gil_enabled()
    sys.setswitchinterval(1e-5)
    for name, rounds in (("snowflake", 5000), ("kept", 5000), ("exact", 100)):
        generator, order = blocking(name), Order()

        def take():
            for turn in range(rounds):
                order.record(order.highest, *generator.take(7) if turn % 10 == 0 else [generator.next()])

        before = descriptors()
        in_threads(6, take)
        assert_distinct(order.ids)
        assert len(descriptors() - before) <= 1


def case_threads_share_keys_and_texts_while_one_closes_the_handle():
    kept, orders = blocking("kept"), [Order() for _ in range(5)]

    def take():
        for turn in range(3000):
            key = turn % len(orders)
            orders[key].record(orders[key].highest, int(kept.next_text(key)) if turn % 2 else kept.next(key))
            if turn % 1000 == 999:
                kept.close()

    in_threads(6, take)
    for order in orders:
        assert_distinct(order.ids)


def case_threads_are_served_in_the_order_in_which_they_came():
    generator, results = blocking("exact"), [[] for _ in range(20)]
    before = descriptors()
    with paused_daemon():
        threads = [start_waiting_thread(generator, result) for result in results]
        assert len(descriptors() - before) <= 1
    for thread in threads:
        thread.join()
    assert results == [[id] for id in range(1, 21)]


# Forks.


def fork_from_c():
    """As uWSGI does by default, it runs none of Python's hooks."""
    return ctypes.PyDLL(None).fork()


def take_some(generator):
    return [generator.next() for _ in range(20)] + generator.take(20)


def case_children_inherit_no_id_and_no_connection():
    kept, uuids = blocking("kept"), blocking("uuid7")

    def take():
        return take_some(kept) + [kept.next("key") + 10**9 for _ in range(20)] + [uuids.next_uuid() for _ in range(20)]

    taken = [take()]
    children = [in_child(take, fork) for fork in (os.fork, fork_from_c) * 3]
    assert_distinct(*taken, take(), take(), *(result() for result in children))


def case_a_child_with_its_parents_process_id():
    new_user_and_pid_namespaces, new_pid_namespace = 0x30000000, 0x20000000
    kept = blocking("kept")

    def parent():
        before = take_some(kept)
        assert ctypes.CDLL(None).unshare(new_pid_namespace) == 0
        pid, ids = in_child(lambda: (os.getpid(), take_some(kept)))()
        assert pid == os.getpid() == 1
        return before, ids, take_some(kept)

    assert ctypes.CDLL(None).unshare(new_user_and_pid_namespaces) == 0
    assert_distinct(*in_child(parent)())


def case_a_fork_while_other_threads_take_ids():
    kept, stop = blocking("snowflake"), threading.Event()
    exact = blocking("exact")

    def keep_taking():
        ids = []
        while not stop.is_set():
            ids += [exact.next(), *take_some(kept)]
        return ids

    with concurrent.futures.ThreadPoolExecutor() as threads:
        workers = [threads.submit(keep_taking) for _ in range(3)]
        try:
            children = [in_child(lambda: [exact.next(), *take_some(kept)])() for _ in range(20)]
        finally:
            stop.set()
    assert_distinct(*children, *(worker.result() for worker in workers))


def case_a_fork_while_threads_contend_for_the_supply():
    """Without the GIL, one of them often holds a lock, or is about to be handed one."""
    snowflake, stop = blocking("snowflake"), threading.Event()

    def keep_taking():
        while not stop.is_set():
            snowflake.next()

    sys.setswitchinterval(1e-4)
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        workers = [threads.submit(keep_taking) for _ in range(8)]
        try:
            assert_distinct([in_child(snowflake.next)() for _ in range(200 if "t" in sys.abiflags else 30)])
        finally:
            stop.set()
    assert [worker.result() for worker in workers] == [None] * 8


def case_a_fork_at_each_step_of_a_call_that_goes_on_in_both():
    """A signal handler or a greenlet can do that. Only the ID that the call is just returning may be shared."""

    def trial(calls_before, step):
        parent, kept, ids, (reading, writing) = os.getpid(), blocking("kept"), [], os.pipe()
        for _ in range(calls_before):
            kept.next()
        if not at_step(step, os.fork, lambda: ids.append(kept.next())):
            return False
        ids += [kept.next() for _ in range(3)]
        if os.getpid() != parent:
            os.write(writing, pickle.dumps(ids))
            os._exit(0)
        os.close(writing)
        with open(reading, "rb") as pipe:
            assert_distinct(ids[1:], pickle.load(pipe)[1:])
        os.wait()
        return True

    each_step(trial)


def case_a_fork_while_a_batch_is_half_taken():
    def fork_and_resume(*_):
        if os.fork():
            signal_daemon(signal.SIGCONT)

    parent, kept, (reading, writing) = os.getpid(), blocking("kept"), os.pipe()
    for _ in range(8):  # These leave 7 IDs in the buffer.
        kept.next()
    signal.signal(signal.SIGALRM, fork_and_resume)
    signal_daemon(signal.SIGSTOP)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    ids = kept.take(20_000)
    if os.getpid() != parent:
        os.write(writing, pickle.dumps(ids))
        os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        assert_distinct(ids, pickle.load(pipe))
    os.wait()


# Interrupts.


def case_an_interrupt_at_each_step_of_a_call():
    def interrupt():
        raise KeyboardInterrupt

    before = descriptors()
    high = itertools.count(blocking("exact:high").take(10_000)[-1] + 1)
    for is_connected in (False, True):
        for step in itertools.count():
            exact = blocking("exact")
            if is_connected:
                exact.next()
            with contextlib.suppress(KeyboardInterrupt):
                if not at_step(step, interrupt, lambda: exact.next("low")):
                    break
            assert [exact.next("high"), *in_threads(1, lambda: exact.next("high"))] == [next(high), next(high)]
        assert step > 50
    exact.close()
    gc.collect()
    assert descriptors() == before


def case_a_signal_handler_takes_ids_at_each_step_of_a_call():
    def trial(name, key, closes_first, calls_before, step):
        generator, order = blocking(name), Order()

        def take(count=1):
            for _ in range(count):
                order.record(order.highest, generator.next(key))

        def handler():
            if closes_first:
                generator.close()
            take(4)

        take(calls_before)
        was_reached = at_step(step, handler, take)
        take(20)
        assert_distinct(order.ids)
        return was_reached

    for settings in (("kept", None, False), ("kept", "key", False), ("kept", None, True), ("exact", None, False)):
        each_step(functools.partial(trial, *settings))


def case_an_alarms_own_exception_comes_through():
    def give_up(*_):
        raise TimeoutError("the program's own")

    exact = blocking("exact")
    blocking("exact:high").take(100)
    assert exact.next("low") == 1
    signal.signal(signal.SIGALRM, give_up)
    with paused_daemon():
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        assert str(failure(TimeoutError, exact.next, "low")) == "the program's own"
    assert exact.next("high") == 101


# asyncio.


async def cancel_at_each_step():
    high = itertools.count(blocking("exact:high").take(10_000)[-1] + 1)
    exact = awaitable("exact")
    for steps in range(20):
        tasks = [asyncio.ensure_future(exact.next("low")) for _ in range(3)]
        with paused_daemon() if steps % 2 else contextlib.nullcontext():
            for _ in range(steps // 2):  # With the daemon paused, these also show that the loop is free.
                await asyncio.sleep(0)
            cancelled = [task for task in tasks if task.cancel()]
            await asyncio.wait(tasks)
        assert all(task.cancelled() for task in cancelled)
        assert await exact.next("high") == next(high)

    before = descriptors()
    assert await asyncio.gather(*(exact.next("concurrent") for _ in range(500))) == list(range(1, 501))
    assert len(descriptors() - before) <= 1


def case_cancelled_calls():
    asyncio.run(cancel_at_each_step())


def case_one_handle_in_many_event_loops():
    kept, order = awaitable("kept"), Order()

    async def take():
        for _ in range(300):
            order.record(order.highest, await kept.next())

    async def take_in_tasks():
        await asyncio.gather(take(), take(), take())

    for _ in range(2):
        asyncio.run(take_in_tasks())
    assert order.ids and max(order.ids) == 1800
    kept.close()
    in_threads(4, lambda: asyncio.run(take_in_tasks()))
    assert_distinct(order.ids, in_child(lambda: asyncio.run(kept.take(10)))())


def case_a_loop_that_stops_in_the_middle_of_a_call():
    """The other loop is not held up, and the first one's older batch is not used after its newer IDs."""
    kept, stopped = awaitable("kept"), asyncio.new_event_loop()
    for _ in range(7):
        asyncio.run(kept.next())
    with paused_daemon():
        call = stopped.create_task(kept.next())
        stopped.run_until_complete(asyncio.sleep(0))
    while blocking("kept").next() < 16:  # until the daemon has answered that call
        time.sleep(0.2)
    newer = asyncio.run(kept.next())
    assert stopped.run_until_complete(call) < newer < asyncio.run(kept.next())
    stopped.close()


# Memory and descriptors.


def case_any_number_of_keys_in_bounded_memory():
    kept = blocking("kept")

    def bytes_after(keys):
        assert all([kept.next(key) for _ in range(2)] == [1, 2] for key in keys)
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    before = bytes_after(range(400))
    assert bytes_after(range(400, 800)) < before + 50_000
    assert [kept.next(key) for key in range(800)] == [3] * 800, "no ID was discarded to make room"


def case_a_new_key_gets_the_buffer_of_an_idle_one():
    kept = blocking("kept")
    for key in ["unfinished"] * 2 + list(range(300)):
        kept.next(key)
    assert [kept.next("busy") for _ in range(2)] == [1, 2]
    with paused_daemon():
        assert kept.next("busy") == 3


def case_the_connection_is_closed_when_it_should_be():
    before = descriptors()
    exact = blocking("exact")
    assert exact.take(0) == [] and descriptors() == before
    assert exact.take(2) == [1, 2]
    (descriptor,) = descriptors() - before
    assert not os.get_inheritable(descriptor)
    exact.close()
    assert descriptors() == before and exact.next() == 3
    del exact
    assert descriptors() == before


def case_close_discards_what_is_at_hand():
    kept = blocking("kept")
    assert [kept.next() for _ in range(4)] == [1, 2, 3, 4]
    kept.close()
    before = descriptors()
    assert kept.next() > 4 and descriptors() - before, "it should have asked the daemon"


class ClosesWhenCollected:
    def __init__(self):
        self.kept = blocking("kept")

    def __del__(self):
        self.kept.close()


def case_a_handle_is_closed_while_python_ends():
    global until_the_end
    until_the_end = ClosesWhenCollected()
    assert until_the_end.kept.next() == 1


def case_a_socket_that_takes_the_connections_number_is_left_alone():
    ours, peer = socket.socketpair()
    with ours, peer:
        before = descriptors()
        exact = blocking("exact")
        exact.next()
        (descriptor,) = descriptors() - before
        os.dup2(ours.fileno(), descriptor)
        assert exact.next() == 2
        os.write(descriptor, b"still ours")
        assert peer.recv(100) == b"still ours"


def case_a_closed_standard_stream_is_not_taken():
    os.closerange(0, 2)
    exact = blocking("exact")
    assert exact.next() == 1 and not descriptors() & {0, 1}


# The API.


def case_arguments():
    class Kind(str, enum.Enum):
        REFUND = "refund"

    kept = blocking("kept")
    assert [kept.next(key=key) for key in (7, "7", 7, Kind.REFUND, "refund")] == [1, 2, 3, 1, 2]
    assert kept.take(2, key="refund") == [3, 4]
    assert "str()" in str(failure(TypeError, kept.next, b"7"))
    assert failure(idmint.Error, blocking("kept:a").next, "b").code == idmint.Code.INVALID
    for count in (-1, 2**60):
        failure(ValueError, kept.take, count)
    failure(TypeError, kept.take, 2.0)
    for arguments in (["kept\0:a"], ["kept", "a\0"], ["kept", None, 0], ["kept", None, float("nan")]):
        failure(ValueError, idmint.Generator, *arguments)
    assert len(blocking("kept:many").take(2**20 + 1)) == 2**20 + 1


class Subclass(idmint.Generator):
    def __init__(self):
        super().__init__("kept", timeout=FOREVER)
        self.table = "orders"


def case_copies_and_pickles():
    kept = Subclass()
    taken = take_some(kept)
    copies = copy.copy(kept), copy.deepcopy(kept), pickle.loads(pickle.dumps(kept))
    assert_distinct(taken, *map(take_some, copies), take_some(kept))
    assert [each.table for each in copies] == ["orders"] * 3

    error = pickle.loads(pickle.dumps(failure(idmint.Error, blocking("kep").next)))
    assert (error.code, error.transient) == (3, False) and str(error) == error.message
    assert error.message.startswith("unknown generator")


def case_next_is_a_method_to_all_who_look():
    class Counted(Subclass):
        def next(self, key=None):
            return -super().next(key)

    kept = blocking("kept")
    assert [kept.next() for _ in range(5)] + [idmint.Generator.next(kept)] == [1, 2, 3, 4, 5, 6]
    assert Counted().next("a") == -1 and pickle.loads(pickle.dumps(kept.next))("b") == 1
    assert list(inspect.signature(kept.next).parameters) == ["key"] and "integer ID" in kept.next.__doc__
    assert pickle.loads(pickle.dumps(idmint.Generator.next)) is copy.deepcopy(idmint.Generator.next)
    failure(TypeError, kept.next, "a", "b")
    failure((TypeError, AttributeError), idmint.Generator.next, "no generator")
    with mock.patch.object(idmint.Generator, "next", autospec=True, side_effect=lambda self, key=None: self):
        assert kept.next() is kept
    failure(TypeError, mock.create_autospec(idmint.Generator)("kept").next, "a", "b")


def case_odd_keys_are_the_same_however_they_are_served():
    kept = blocking("kept")
    for key, text in (
        (-5, "-5"),
        (True, "1"),
        (2**63 - 1, str(2**63 - 1)),
        (-(2**63), str(-(2**63))),
        (2**70, str(2**70)),
    ):
        assert [kept.next(each) for each in (key, text) * 5] == list(range(1, 11))
    for key in ("", "-5\0", "x" * 200):
        for call in (kept.next, blocking("uuid4").next_text):
            assert failure(idmint.Error, call, key).code == idmint.Code.INVALID
    failure(UnicodeEncodeError, kept.next, "\ud800")
    failure(TypeError, kept.next_text, 1.0)


def case_uuids_are_like_any_other():
    assert uuid.UUID(blocking("uuid4").next_text("a")).version == 4
    for name, version in (("uuid7", 7), ("uuid4", 4)):
        generator = blocking(name)
        for id in [generator.next_uuid() for _ in range(5)]:
            assert type(id) is uuid.UUID and (id.version, id.variant) == (version, uuid.RFC_4122)
            assert id == uuid.UUID(str(id)) == pickle.loads(pickle.dumps(id)) and id.is_safe is uuid.SafeUUID.unknown


def case_fakes():
    with paused_daemon():
        fake, other = idmint.Generator.in_memory("orders"), idmint.AsyncGenerator.in_memory("users")
        ids = [fake.next(), *fake.take(3), asyncio.run(other.next("a")), int(copy.copy(fake).next_text("b"))]
        assert increasing([2**60, *ids, *asyncio.run(other.take(2))])
        uuids = [fake.next_uuid(), asyncio.run(other.next_uuid())]
        assert increasing(uuids) and {id.version for id in uuids} == {7}
        assert failure(idmint.Error, fake.next, "").code == idmint.Code.INVALID
        assert_distinct(*in_threads(4, lambda: fake.take(5000)))

        idmint.use_fake_defaults()
        assert idmint.NextId("exact")() > 2**60
    idmint.use_fake_defaults(False)
    assert idmint.NextId("exact")() == 1


# Text.


def case_a_style_is_asked_for_once():
    kept, ordered = blocking("kept:a"), awaitable("uuid7")
    id = uuid.uuid4()
    assert (kept.to_text(7), asyncio.run(ordered.from_text(id.hex))) == ("7", id)
    with paused_daemon():
        assert (kept.from_text("8"), asyncio.run(ordered.to_text(id))) == (8, str(id))
        assert blocking("uuid4").to_text(id) == str(id)
    assert kept.next() == 1


def case_arguments_of_conversions():
    kept = blocking("kept")
    assert "from_text()" in str(failure(TypeError, kept.to_text, "7"))
    failure(TypeError, kept.to_text, 7.0)
    for text in (7, b"7", None):
        assert "reads a str" in str(failure(TypeError, kept.from_text, text))
    for id in (-1, 2**63):
        assert failure(idmint.Error, kept.to_text, id).code == idmint.Code.INVALID
    error = failure(idmint.Error, kept.from_text, "\x1b" + "7" * 10_000)
    assert error.code == idmint.Code.INVALID and str(error).isprintable() and len(str(error)) < 200
    assert failure(idmint.Error, kept.from_text, "7" * 10_000).code == idmint.Code.INVALID
    assert "did you mean" in str(failure(idmint.Error, blocking("kep").to_text, 7)).lower()


def case_fakes_convert_both_kinds():
    with paused_daemon():
        fake, other = idmint.Generator.in_memory("orders"), idmint.AsyncGenerator.in_memory("users")
        for id in (0, fake.next(), fake.next_uuid()):
            assert fake.to_text(id) == asyncio.run(other.to_text(id)) == str(id)
            assert fake.from_text(str(id)) == asyncio.run(other.from_text(str(id))) == id
        assert failure(idmint.Error, fake.from_text, "seven").code == idmint.Code.INVALID
        assert failure(idmint.Error, idmint.Generator.in_memory("uuid4").to_text, 7).code == idmint.Code.WRONG_KIND


if __name__ == "__main__":
    globals()[f"case_{sys.argv[1]}"]()

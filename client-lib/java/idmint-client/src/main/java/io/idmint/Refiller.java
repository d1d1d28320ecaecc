package io.idmint;

import io.idmint.IdMint.Failure;

/**
 * Serves a call whose supply has run out, and puts another in its place: from the loan if it can, and otherwise from
 * the daemon. It is for one thread at a time. Deadlines are times of System.nanoTime().
 */
final class Refiller {
    // What is left of a batch is wasted, and people see a serial's gaps.
    private static final int MOST_SERIALS = 64;

    private final Name name;
    private final Daemon daemon;
    private final Supplies supplies;
    private Style suppliedStyle = Style.UNKNOWN;
    private boolean hasAsked;

    Refiller(Name name, Daemon daemon, Supplies supplies) {
        this.name = name;
        this.daemon = daemon;
        this.supplies = supplies;
    }

    /** Returns 1 to {@code wanted} numbers with no field, or null. The name's supply must have just given none. */
    Run fromLoan(String key, int wanted) {
        Supply spent = supplies.find(key);
        LentWord word = spent.word();
        if (word == null || word.loan != daemon.loan()) {
            return null;
        }
        word.shut();
        int size = word.givesBatches ? spent.nextBatchSize() : 1;
        long now = System.nanoTime();
        Run run = word.takeWhileShut(size < LentWord.SMALLEST_BATCH ? wanted : Math.max(wanted, size));
        if (run == null) {
            return null;
        }
        keep(key, new Grant(run, now, word.loan.windowNanos, word), wanted);
        return run.part(0, wanted);
    }

    /** Returns the caller's share of a reply, which may be of another kind than it wanted. */
    Grant fromDaemon(String key, Kind kind, int wanted, long deadline) {
        Supply spent = supplies.find(key);
        LentWord word = spent.word();
        if (word != null) {
            word.shut();
        }
        int most = spent.style.writing == Style.Writing.SERIAL ? MOST_SERIALS : Run.MAX_COUNT;
        int count = spent.style.gives(kind) ? Math.max(wanted, Math.min(spent.nextBatchSize(), most)) : wanted;
        Grant grant = ask(key, kind, count, deadline);
        Progress progress = supplies.progressOf(keptAs(key, grant.run));
        while (progress.isRepeatedBy(grant.run)) {
            skipPast(progress.highestTaken, key, kind, deadline);
            grant = ask(key, kind, count, deadline);
        }

        // Once one key has a new date, no other gives the old one. And a new field changes which supply a key has.
        if (daemon.toldStyle() != suppliedStyle) {
            suppliedStyle = daemon.toldStyle();
            supplies.clear();
        }
        if (grant.run.count == 0) {
            supplies.remove(key);
            return grant;
        }
        keep(key, grant, grant.run.style.gives(kind) ? wanted : 0);
        supplies.forgetProgress(keptAs(key, grant.run));
        return Grant.of(grant.run.part(0, wanted));
    }

    private Grant ask(String key, Kind kind, int count, long deadline) {
        // A program that asks only once would pay for the pages and gain nothing. And a key that is added to the
        // client's own would bring the whole generator's loan, whose own word is not this client's.
        boolean borrows = hasAsked && (key == null || !name.hasKey());
        hasAsked = true;
        Loan before = daemon.loan();
        Grant grant = daemon.next(key, kind, count, borrows, deadline);
        if (daemon.loan() != before) {
            supplies.leaveLoan();
        }
        return grant;
    }

    /** The caller's share is set aside whatever the time, so a late reply is never wasted on it. */
    private void keep(String callKey, Grant grant, int share) {
        String key = keptAs(callKey, grant.run);
        if (grant.word != null && share >= grant.run.count) {
            supplies.put(key, grant.word);
            grant.word.open(grant.run.count, grant.askedAt);
        } else {
            supplies.put(new Batch(key, grant.run.withField(0), share, grant.askedAt, grant.windowNanos, grant.word));
        }
    }

    /** Takes and drops IDs until the daemon is past those that were lent. So no other client gets them again either. */
    private void skipPast(long highest, String key, Kind kind, long deadline) {
        int count = 1;
        while (System.nanoTime() - deadline < 0) {
            Run dropped = daemon.next(key, kind, count, false, deadline).run.withField(0);
            count = dropped.count == 0 ? 0 : dropped.countUpTo(highest);
            if (count == 0) {
                return;
            }
        }
        throw new Failure(
                Failure.TIMEOUT,
                true,
                "the daemon's IDs of " + Text.quote(name.with(key)) + " are still below those that this client took"
                        + " from its lent cursor; try again, and look for a program that corrupts its memory");
    }

    /** All keys of a field share the client's own supply, whose key is null. */
    private static String keptAs(String callKey, Run run) {
        return run.style.fieldMask != 0 ? null : callKey;
    }
}

package io.idmint.spring;

import io.idmint.IdLayout;
import io.idmint.IdSource;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * The source that an app's beans keep, while the client behind it comes and goes with {@link IdSources}'s lifecycle.
 *
 * <p>While it is stopped, each call has a client of its own, so nothing stays buffered. It can't refuse then, since
 * Spring also stops it before the beans' destroy methods run, and those may insert rows.
 */
final class SharedSource implements IdSource {
    private final Supplier<IdSource> newClient;
    private volatile IdSource client;
    private volatile boolean hasEnded;

    /** It is stopped at first. IdSources calls start, stop and end one at a time. */
    SharedSource(Supplier<IdSource> newClient) {
        this.newClient = newClient;
    }

    void start() {
        if (client == null && !hasEnded) {
            client = newClient.get();
        }
    }

    void stop() {
        IdSource old = client;
        client = null;
        if (old != null) {
            old.close();
        }
    }

    void end() {
        hasEnded = true;
        stop();
    }

    /** As {@link #call}, but with no boxing in the usual case. */
    @Override
    public long nextId() {
        IdSource shared = client;
        try {
            if (shared != null) {
                return shared.nextId();
            }
        } catch (IllegalStateException closed) {
            throwUnlessStopped(shared, closed);
        }
        return call(IdSource::nextId);
    }

    @Override
    public long nextId(String key) {
        return call(source -> source.nextId(key));
    }

    @Override
    public long[] nextIds(int count) {
        return call(source -> source.nextIds(count));
    }

    @Override
    public long[] nextIds(String key, int count) {
        return call(source -> source.nextIds(key, count));
    }

    @Override
    public UUID nextUuid() {
        return call(IdSource::nextUuid);
    }

    @Override
    public String nextText() {
        return call(IdSource::nextText);
    }

    @Override
    public String nextText(String key) {
        return call(source -> source.nextText(key));
    }

    @Override
    public String toText(long id) {
        return call(source -> source.toText(id));
    }

    @Override
    public String toText(UUID id) {
        return call(source -> source.toText(id));
    }

    @Override
    public long fromText(String text) {
        return call(source -> source.fromText(text));
    }

    @Override
    public UUID uuidFromText(String text) {
        return call(source -> source.uuidFromText(text));
    }

    @Override
    public IdLayout layout() {
        return call(IdSource::layout);
    }

    @Override
    public void checkReady() {
        call(source -> {
            source.checkReady();
            return null;
        });
    }

    /** Other beans have the same source. */
    @Override
    public void close() {}

    private <T> T call(Function<IdSource, T> request) {
        for (IdSource shared = client; shared != null; shared = client) {
            try {
                return request.apply(shared);
            } catch (IllegalStateException closed) {
                throwUnlessStopped(shared, closed);
            }
        }
        if (hasEnded) {
            throw new IllegalStateException("the app has closed its IdSources; take IDs only while it runs");
        }
        try (IdSource own = newClient.get()) {
            return request.apply(own);
        }
    }

    private void throwUnlessStopped(IdSource used, IllegalStateException error) {
        if (used == client) {
            throw error;
        }
    }
}

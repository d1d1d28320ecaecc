package io.idmint.spring;

import io.idmint.IdMint;
import io.idmint.IdSource;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.logging.LogFactory;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.support.DefaultLifecycleProcessor;
import org.springframework.core.SpringProperties;
import org.springframework.util.StringUtils;

/**
 * The app's generators by name. Inject it, and share it among threads.
 *
 * <p>Each name has one {@link IdSource}, with its connection, until the app stops. So names should be few and fixed.
 * What varies, such as a tenant, is a key for {@link IdSource#nextId(String)}.
 *
 * <p>Spring stops this bean before a CRaC checkpoint, and starts it after each restore. In between, no source holds a
 * connection or an ID, which the restored copies would share.
 */
public final class IdSources implements SmartLifecycle, AutoCloseable {
    private final IdMintProperties properties;
    private final Map<String, SharedSource> sources = new ConcurrentHashMap<>();

    // A checkpoint at the refresh comes before any bean is started, and stops none.
    private volatile boolean isRunning = !DefaultLifecycleProcessor.ON_REFRESH_VALUE.equalsIgnoreCase(
            SpringProperties.getProperty(DefaultLifecycleProcessor.CHECKPOINT_PROPERTY_NAME));

    /** Checks the settings, but does not contact the daemon, so an app may start before it does. */
    public IdSources(IdMintProperties properties) {
        this.properties = properties;
        if (properties.inMemory()) {
            LogFactory.getLog(IdSources.class)
                    .warn("idmint.in-memory is true, so IDs are unique only within this JVM; set it only in tests");
        } else {
            newClient(properties.generator()).close();
        }
    }

    /** Returns the source of that generator. It belongs to the app as a whole, so closing it does nothing. */
    public IdSource get(String generator) {
        IdSource source = sources.get(generator);
        return source != null ? source : add(generator);
    }

    /** Returns the source of {@code idmint.generator}. */
    public IdSource getDefault() {
        return get(properties.generator());
    }

    IdSource get(IdMintId annotation) {
        return annotation == null || annotation.value().isEmpty() ? getDefault() : get(annotation.value());
    }

    /**
     * Throws the reason if the daemon is away, or if a generator that was asked for can't issue. It spends no ID. The
     * daemon's other generators may be other apps', and don't count.
     */
    void checkReady() {
        if (sources.isEmpty() && !properties.inMemory()) {
            try (IdMint client = newClient(properties.generator())) {
                client.ping();
            }
        }
        sources.values().forEach(IdSource::checkReady);
    }

    Map<String, Object> healthDetails() {
        return Map.of("generators", sources.keySet().stream().sorted().toList(), "inMemory", properties.inMemory());
    }

    @Override
    public synchronized void start() {
        isRunning = true;
        sources.values().forEach(SharedSource::start);
    }

    @Override
    public synchronized void stop() {
        isRunning = false;
        sources.values().forEach(SharedSource::stop);
    }

    @Override
    public boolean isRunning() {
        return isRunning;
    }

    /** It starts before the beans that take IDs, and stops after them. */
    @Override
    public int getPhase() {
        return Integer.MIN_VALUE;
    }

    @Override
    public synchronized void close() {
        isRunning = false;
        sources.values().forEach(SharedSource::end);
    }

    private synchronized IdSource add(String generator) {
        SharedSource source = sources.computeIfAbsent(
                generator,
                name -> new SharedSource(() -> properties.inMemory() ? IdMint.inMemory(name) : newClient(name)));
        if (isRunning) {
            source.start();
        }
        return source;
    }

    private IdMint newClient(String generator) {
        IdMint.Builder client = IdMint.builder(generator).timeout(properties.timeout());
        if (StringUtils.hasText(properties.socket())) {
            client.socket(properties.socket());
        }
        if (StringUtils.hasText(properties.passwordFile())) {
            client.passwordFile(Path.of(properties.passwordFile()));
        }
        return client.build();
    }
}

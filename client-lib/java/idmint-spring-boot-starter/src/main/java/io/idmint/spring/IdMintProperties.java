package io.idmint.spring;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The client's settings. The switches that only choose beans are in additional-spring-configuration-metadata.json.
 *
 * @param socket Address of the daemon: a path, or tcp://HOST:PORT. The default is /run/idmint/idmint.sock.
 * @param passwordFile File that holds the daemon's password, for TCP.
 * @param timeout Longest that a call waits for the daemon. A restart that takes less goes unnoticed.
 * @param generator Generator for entities that name none, and for the IdSource bean.
 * @param inMemory Whether to make IDs in this JVM, with no daemon. For tests only: other programs make the same IDs.
 */
@ConfigurationProperties("idmint")
public record IdMintProperties(
        String socket,
        String passwordFile,
        @DefaultValue("5s") Duration timeout,
        @DefaultValue("snowflake") String generator,
        @DefaultValue("false") boolean inMemory) {}

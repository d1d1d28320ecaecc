package io.idmint.spring;

import io.idmint.IdSource;
import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;
import org.springframework.util.ClassUtils;

/** The Java types that can hold an ID, and the call that fills each. */
final class IdTypes {
    // Object and Serializable are what is left of a type parameter.
    private static final Map<Class<?>, Function<IdSource, Object>> CALLS = Map.of(
            Long.class, IdSource::nextId,
            Integer.class, IdTypes::nextInt,
            BigInteger.class, source -> BigInteger.valueOf(source.nextId()),
            BigDecimal.class, source -> BigDecimal.valueOf(source.nextId()),
            UUID.class, IdSource::nextUuid,
            String.class, IdSource::nextText,
            Object.class, IdSource::nextId,
            Serializable.class, IdSource::nextId);

    private IdTypes() {}

    static Function<IdSource, Object> callFor(Class<?> type, Class<?> entity) {
        Function<IdSource, Object> call = CALLS.get(ClassUtils.resolvePrimitiveIfNecessary(type));
        if (call == null) {
            throw new IllegalArgumentException("idmint can't fill a property of " + entity.getName() + ", which is a "
                    + type.getName() + "; make it a Long, Integer, BigInteger, UUID or String");
        }
        return call;
    }

    /** An ID that was cut down to 32 bits could equal another. */
    private static int nextInt(IdSource source) {
        long id = source.nextId();
        if (id > Integer.MAX_VALUE) {
            throw new IllegalStateException(
                    "the ID " + id + " is too large for an Integer key; make the key a Long, or name a sequence");
        }
        return (int) id;
    }
}

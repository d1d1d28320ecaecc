package io.idmint.spring;

import io.idmint.IdSource;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;
import org.springframework.util.ClassUtils;

/** The Java types that an entity's key may have, and the call that fills each. */
final class KeyTypes {
    private static final Map<Class<?>, Function<IdSource, Object>> CALLS = Map.of(
            Long.class, IdSource::nextId,
            Integer.class, KeyTypes::nextInt,
            UUID.class, IdSource::nextUuid,
            String.class, IdSource::nextText);

    private KeyTypes() {}

    static Function<IdSource, Object> callFor(Class<?> keyType, String entity) {
        Function<IdSource, Object> call = CALLS.get(ClassUtils.resolvePrimitiveIfNecessary(keyType));
        if (call == null) {
            throw new IllegalArgumentException("idmint can't fill a property of " + entity + ", which is a "
                    + keyType.getName() + "; make it a Long, Integer, UUID or String");
        }
        return call;
    }

    /** An ID that was cut down to 32 bits could equal another. */
    static int nextInt(IdSource source) {
        long id = source.nextId();
        if (id > Integer.MAX_VALUE) {
            throw new IllegalStateException(
                    "the ID " + id + " is too large for an Integer key; make the key a Long, or name a sequence");
        }
        return (int) id;
    }
}

package io.idmint.spring;

import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import com.baomidou.mybatisplus.core.metadata.TableInfo;
import com.baomidou.mybatisplus.core.metadata.TableInfoHelper;
import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Set;
import org.springframework.util.ReflectionUtils;

/** Serves MyBatis-Plus's ASSIGN_ID and IdWorker, and ASSIGN_UUID where the key has {@link IdMintId}. */
final class MybatisPlusIdGenerator implements IdentifierGenerator {
    /** The keys that hold any long. Object and Serializable are what is left of a type parameter. */
    private static final Set<Class<?>> WIDE_TYPES = Set.of(
            Long.class, long.class, BigInteger.class, BigDecimal.class, String.class, Object.class, Serializable.class);

    private final IdSources sources;

    MybatisPlusIdGenerator(IdSources sources) {
        this.sources = sources;
    }

    @Override
    public Number nextId(Object entity) {
        TableInfo table = tableWithKey(entity);
        if (table == null) {
            return sources.getDefault().nextId();
        }
        Class<?> keyType = table.getKeyType();
        IdMintId annotation = annotation(table);
        if (keyType == Integer.class || keyType == int.class) {
            return KeyTypes.nextInt(sources.get(annotation)); // MyBatis-Plus would drop a long's upper bits.
        }
        // An annotated String holds the generator's text, as it does under Hibernate, and that may be no number.
        if (!WIDE_TYPES.contains(keyType) || (annotation != null && keyType == String.class)) {
            throw new IllegalArgumentException("idmint can't fill the " + keyType.getSimpleName() + " key of "
                    + table.getEntityType().getName() + " for IdType.ASSIGN_ID; make it a Long, or a String with"
                    + " @IdMintId and IdType.ASSIGN_UUID");
        }
        return sources.get(annotation).nextId();
    }

    @Override
    public String nextUUID(Object entity) {
        TableInfo table = tableWithKey(entity);
        IdMintId annotation = table == null ? null : annotation(table);
        return annotation == null
                ? IdentifierGenerator.super.nextUUID(entity)
                : sources.get(annotation).nextText();
    }

    /** IdWorker passes null, or whatever its caller gave it. */
    private static TableInfo tableWithKey(Object entity) {
        TableInfo table = entity == null ? null : TableInfoHelper.getTableInfo(entity.getClass());
        return table != null && table.havePK() ? table : null;
    }

    private static IdMintId annotation(TableInfo table) {
        return ReflectionUtils.findField(table.getEntityType(), table.getKeyProperty())
                .getAnnotation(IdMintId.class);
    }
}

package io.idmint.spring;

import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import com.baomidou.mybatisplus.core.metadata.TableInfo;
import com.baomidou.mybatisplus.core.metadata.TableInfoHelper;
import io.idmint.IdSource;
import java.util.UUID;
import org.springframework.util.ReflectionUtils;

/** Serves MyBatis-Plus's ASSIGN_ID and IdWorker. An inserted key with {@link IdMintId} has been filled before. */
final class MybatisPlusIdGenerator implements IdentifierGenerator {
    private final IdSources sources;

    MybatisPlusIdGenerator(IdSources sources) {
        this.sources = sources;
    }

    @Override
    public boolean assignId(Object key) {
        return IdProperty.isPlaceholder(key);
    }

    /** IdWorker passes null, or whatever its caller gave it. */
    @Override
    public Number nextId(Object entity) {
        TableInfo table = entity == null ? null : TableInfoHelper.getTableInfo(entity.getClass());
        if (table == null || !table.havePK()) {
            return sources.getDefault().nextId();
        }
        IdSource source = sources.get(ReflectionUtils.findField(table.getEntityType(), table.getKeyProperty())
                .getAnnotation(IdMintId.class));
        // MyBatis-Plus converts the number to the key's type, and would drop the digits that don't fit.
        Class<?> type = table.getKeyType();
        if (type == UUID.class) {
            throw new IllegalArgumentException("IdType.ASSIGN_ID gives numbers, but the key of "
                    + table.getEntityType().getName() + " is a UUID; name a generator of UUIDs in @IdMintId");
        }
        return (Number) IdTypes.callFor(type == String.class ? Long.class : type, table.getEntityType())
                .apply(source);
    }
}

package io.idmint.spring;

import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.ibatis.executor.Executor;
import org.apache.ibatis.mapping.MappedStatement;
import org.apache.ibatis.mapping.SqlCommandType;
import org.apache.ibatis.plugin.Interceptor;
import org.apache.ibatis.plugin.Intercepts;
import org.apache.ibatis.plugin.Invocation;
import org.apache.ibatis.plugin.Signature;
import org.springframework.core.ResolvableType;
import org.springframework.util.ReflectionUtils;

/** Serves {@link IdMintId} for MyBatis-Plus. It runs before the SQL is made, which leaves out columns that are null. */
@Intercepts(
        @Signature(
                type = Executor.class,
                method = "update",
                args = {MappedStatement.class, Object.class}))
final class MybatisPlusInterceptor implements Interceptor {
    private final IdSources sources;
    private final Map<Class<?>, Map<Field, IdProperty>> properties = new ConcurrentHashMap<>();

    MybatisPlusInterceptor(IdSources sources) {
        this.sources = sources;
    }

    @Override
    public Object intercept(Invocation call) throws ReflectiveOperationException {
        if (((MappedStatement) call.getArgs()[0]).getSqlCommandType() == SqlCommandType.INSERT) {
            fill(call.getArgs()[1]);
        }
        return call.proceed();
    }

    /** A mapper's named parameters come as a map, and each may be a batch. */
    private void fill(Object parameter) {
        if (parameter instanceof Map<?, ?> named) {
            fill(named.values());
        } else if (parameter instanceof Collection<?> batch) {
            batch.forEach(this::fill);
        } else if (parameter instanceof Object[] batch) {
            fill(Arrays.asList(batch));
        } else if (parameter != null) {
            properties.computeIfAbsent(parameter.getClass(), this::findIn).forEach((field, property) -> {
                if (property.isUnsetIn(parameter)) {
                    ReflectionUtils.setField(field, parameter, property.next());
                }
            });
        }
    }

    private Map<Field, IdProperty> findIn(Class<?> entity) {
        Map<Field, IdProperty> found = new LinkedHashMap<>();
        ReflectionUtils.doWithFields(
                entity,
                field -> {
                    Class<?> type = ResolvableType.forField(field, entity).toClass();
                    found.put(field, new IdProperty(field.getAnnotation(IdMintId.class), field, type, sources));
                },
                field -> field.isAnnotationPresent(IdMintId.class));
        return found;
    }
}

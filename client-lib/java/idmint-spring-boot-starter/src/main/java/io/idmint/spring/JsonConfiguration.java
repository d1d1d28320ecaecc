package io.idmint.spring;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.util.ReflectionUtils;

/**
 * Applies {@link JsonIds} to the mappers that Boot does not build: the app's own, and those that Spring makes under
 * {@code @EnableWebMvc} or {@code @EnableWebFlux}. A mapper that Spring doesn't write with is left alone, since the app
 * may keep it for another system.
 */
@ConditionalOnProperty(name = JsonIds.PROPERTY, havingValue = "true")
class JsonConfiguration {
    /** A JSON library's type of mapper, and how to make one write IDs as strings: in place, or as a copy. */
    record Library<M>(Class<M> mapperType, UnaryOperator<M> withIds) {
        Object apply(Object value) {
            return mapperType.isInstance(value) ? withIds.apply(mapperType.cast(value)) : value;
        }
    }

    @Bean
    static BeanPostProcessor idMintJsonPostProcessor(ObjectProvider<Library<?>> libraries) {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessAfterInitialization(Object bean, String name) {
                Object usual = JsonWriters.forControllers(bean).orElse(null);
                for (Object writer : JsonWriters.of(bean)) {
                    if (!changeMappers(writer, libraries.stream().toList()) && writer == usual) {
                        throw new IllegalStateException(JsonIds.PROPERTY + " works with Jackson and Gson, but this app"
                                + " writes JSON with " + writer.getClass().getName() + "; use one of those, or remove"
                                + " the property and have that library write longs as strings");
                    }
                }
                return bean;
            }
        };
    }

    /**
     * Returns whether the writer has a mapper. The writers have no common type, and those for Jackson 3 have no setter,
     * so mappers are found among their fields.
     */
    private static boolean changeMappers(Object writer, List<Library<?>> libraries) {
        List<Field> fields = new ArrayList<>();
        ReflectionUtils.doWithFields(writer.getClass(), fields::add, field -> !Modifier.isStatic(field.getModifiers()));
        boolean hasMapper = false;
        for (Field field : fields) {
            Object value = field.trySetAccessible() ? ReflectionUtils.getField(field, writer) : null;
            for (Library<?> library : libraries) {
                Object changed = library.apply(value);
                if (changed != value) {
                    ReflectionUtils.setField(field, writer, changed);
                } else if (value instanceof Map<?, ?> registrations) {
                    changeRegisteredMappers(registrations, library);
                }
                hasMapper |= library.mapperType().isInstance(value);
            }
        }
        return hasMapper;
    }

    /** A writer may have other mappers by class and then by media type, as Spring HATEOAS gives it. */
    @SuppressWarnings("unchecked")
    private static void changeRegisteredMappers(Map<?, ?> registrations, Library<?> library) {
        for (Object byMediaType : registrations.values()) {
            if (byMediaType instanceof Map<?, ?> mappers
                    && mappers.values().stream().anyMatch(library.mapperType()::isInstance)) {
                ((Map<Object, Object>) mappers).replaceAll((mediaType, mapper) -> library.apply(mapper));
            }
        }
    }
}

package io.idmint.spring;

import io.idmint.IdSource;
import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.util.EnumSet;
import java.util.function.Function;
import org.hibernate.engine.config.spi.ConfigurationService;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.generator.AnnotationBasedGenerator;
import org.hibernate.generator.BeforeExecutionGenerator;
import org.hibernate.generator.EventType;
import org.hibernate.generator.EventTypeSets;
import org.hibernate.generator.GeneratorCreationContext;
import org.hibernate.mapping.Property;
import org.springframework.util.ReflectionUtils;

/**
 * Serves {@link IdMintId} for Hibernate, which makes one for each use. The key is known before the insert, so
 * inserts can be batched.
 *
 * <p>The constructors that Hibernate looks for differ between versions 6 and 7, but both call {@link #initialize}.
 */
public final class HibernateIdGenerator implements BeforeExecutionGenerator, AnnotationBasedGenerator<IdMintId> {
    /** The Hibernate setting whose value is the app's {@link IdSources}. */
    public static final String SOURCES_SETTING = "idmint.sources";

    private static final long serialVersionUID = 1;

    private transient IdSource source;
    private transient Function<IdSource, Object> call;
    private transient Member member;
    private boolean primitive;

    @Override
    public void initialize(IdMintId annotation, Member member, GeneratorCreationContext context) {
        String entity = member.getDeclaringClass().getName();
        Object setting = context.getServiceRegistry()
                .requireService(ConfigurationService.class)
                .getSettings()
                .get(SOURCES_SETTING);
        if (!(setting instanceof IdSources sources)) {
            throw new IllegalStateException(entity + " has @IdMintId, but Hibernate was started without idmint; import"
                    + " IdMintAutoConfiguration, or put the IdSources bean in Hibernate's setting " + SOURCES_SETTING);
        }
        Class<?> declared = member instanceof Field field ? field.getType() : ((Method) member).getReturnType();
        // The property knows what a superclass's type parameter stands for, but part of a composite key may have none.
        Property property = context.getProperty();
        call = KeyTypes.callFor(property == null ? declared : property.getType().getReturnedClass(), entity);
        primitive = declared.isPrimitive();
        source = sources.get(annotation);
        this.member = member;
        ((AccessibleObject) member).setAccessible(true);
    }

    @Override
    public Object generate(SharedSessionContractImplementor session, Object entity, Object current, EventType event) {
        // Before version 6.6, Hibernate passes no current value for a key, so it is read unless it is embedded.
        Object value = member.getDeclaringClass().isInstance(entity) ? read(entity) : current;
        boolean isUnset = value == null || (primitive && ((Number) value).longValue() == 0);
        return isUnset ? call.apply(source) : value;
    }

    @Override
    public boolean allowAssignedIdentifiers() {
        return true;
    }

    @Override
    public EnumSet<EventType> getEventTypes() {
        return EventTypeSets.INSERT_ONLY;
    }

    private Object read(Object entity) {
        return member instanceof Field field
                ? ReflectionUtils.getField(field, entity)
                : ReflectionUtils.invokeMethod((Method) member, entity);
    }
}

package io.idmint.spring;

import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.util.EnumSet;
import org.hibernate.engine.config.spi.ConfigurationService;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.generator.AnnotationBasedGenerator;
import org.hibernate.generator.BeforeExecutionGenerator;
import org.hibernate.generator.EventType;
import org.hibernate.generator.EventTypeSets;
import org.hibernate.generator.GeneratorCreationContext;
import org.hibernate.mapping.Property;
import org.hibernate.service.ServiceRegistry;

/**
 * Serves {@link IdMintId} on a key for Hibernate, which makes one for each use. The key is known before the insert, so
 * inserts can be batched.
 *
 * <p>The constructors that Hibernate looks for differ between versions 6 and 7, but both call {@link #initialize}.
 */
public final class HibernateIdGenerator implements BeforeExecutionGenerator, AnnotationBasedGenerator<IdMintId> {
    /** The Hibernate setting whose value is the app's {@link IdSources}. */
    public static final String SOURCES_SETTING = "idmint.sources";

    private static final long serialVersionUID = 1;

    private transient IdProperty key;
    private boolean allowsAssigned;

    @Override
    public void initialize(IdMintId annotation, Member member, GeneratorCreationContext context) {
        key = propertyOf(annotation, member, context);
        allowsAssigned = annotation.allowAssigned();
    }

    @Override
    public Object generate(SharedSessionContractImplementor session, Object entity, Object current, EventType event) {
        if (!allowsAssigned) {
            return key.next();
        }
        // Before version 6.6, Hibernate passes no current value, so it is read unless it is embedded.
        Object value = key.isIn(entity.getClass()) ? key.read(entity) : current;
        return key.isUnset(entity.getClass(), value) ? key.next() : value;
    }

    @Override
    public boolean allowAssignedIdentifiers() {
        return allowsAssigned;
    }

    @Override
    public EnumSet<EventType> getEventTypes() {
        return EventTypeSets.INSERT_ONLY;
    }

    IdProperty key() {
        return key;
    }

    /** Returns null in an ahead-of-time build, where Spring Data starts Hibernate with no beans to read queries. */
    static IdProperty propertyOf(IdMintId annotation, Member member, GeneratorCreationContext context) {
        if (Boolean.getBoolean("spring.aot.processing")) {
            return null;
        }
        Class<?> declared = member instanceof Field field ? field.getType() : ((Method) member).getReturnType();
        // The property knows what a superclass's type parameter stands for, but part of a composite key may have none.
        Property property = context.getProperty();
        Class<?> type = property == null ? declared : property.getType().getReturnedClass();
        return new IdProperty(annotation, member, type, sources(context.getServiceRegistry(), member));
    }

    static IdSources sources(ServiceRegistry services, Member annotated) {
        Object setting = services.requireService(ConfigurationService.class)
                .getSettings()
                .get(SOURCES_SETTING);
        if (setting instanceof IdSources sources) {
            return sources;
        }
        throw new IllegalStateException(annotated.getDeclaringClass().getName() + " has @IdMintId, but Hibernate was"
                + " started without idmint; import IdMintAutoConfiguration, or put the IdSources bean in Hibernate's"
                + " setting " + SOURCES_SETTING);
    }
}

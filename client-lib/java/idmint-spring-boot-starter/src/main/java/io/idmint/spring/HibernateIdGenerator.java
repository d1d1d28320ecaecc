package io.idmint.spring;

import io.idmint.IdSource;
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

/**
 * Serves {@link IdMintId} for Hibernate, which makes one for each entity. The key is known before the insert, so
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
        // Hibernate's type is the resolved one, also where the key is a type parameter of a superclass.
        call = KeyTypes.callFor(context.getProperty().getType().getReturnedClass(), entity);
        source = sources.get(annotation);
        primitive = (member instanceof Field field ? field.getType() : ((Method) member).getReturnType()).isPrimitive();
    }

    @Override
    public Object generate(SharedSessionContractImplementor session, Object entity, Object assigned, EventType event) {
        boolean isUnset = assigned == null || (primitive && ((Number) assigned).longValue() == 0);
        return isUnset ? call.apply(source) : assigned;
    }

    @Override
    public boolean allowAssignedIdentifiers() {
        return true;
    }

    @Override
    public EnumSet<EventType> getEventTypes() {
        return EventTypeSets.INSERT_ONLY;
    }
}

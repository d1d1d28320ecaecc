package io.idmint.spring;

import java.lang.reflect.Member;
import java.util.EnumSet;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.generator.AnnotationBasedGenerator;
import org.hibernate.generator.BeforeExecutionGenerator;
import org.hibernate.generator.EventType;
import org.hibernate.generator.EventTypeSets;
import org.hibernate.generator.GeneratorCreationContext;

/**
 * Lets Hibernate accept {@link IdMintId} on a column that is no key, and checks that column at the start.
 *
 * <p>It generates on no event, so to Hibernate the column is an ordinary one, which {@link HibernateListener} fills. A
 * generator would run only at the flush: after validation, and after the values for an update have been read.
 */
public final class HibernateColumnCheck implements BeforeExecutionGenerator, AnnotationBasedGenerator<IdMintId> {
    private static final long serialVersionUID = 1;

    @Override
    public void initialize(IdMintId annotation, Member member, GeneratorCreationContext context) {
        HibernateIdGenerator.propertyOf(annotation, member, context);
    }

    @Override
    public EnumSet<EventType> getEventTypes() {
        return EventTypeSets.NONE;
    }

    @Override
    public Object generate(SharedSessionContractImplementor session, Object entity, Object current, EventType event) {
        return current;
    }
}

package io.idmint.spring;

import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Member;
import java.lang.reflect.RecordComponent;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.hibernate.metamodel.mapping.AttributeMapping;
import org.hibernate.metamodel.mapping.EmbeddableMappingType;
import org.hibernate.metamodel.mapping.EmbeddableValuedModelPart;
import org.hibernate.metamodel.mapping.ManagedMappingType;
import org.hibernate.property.access.spi.PropertyAccess;
import org.hibernate.service.ServiceRegistry;
import org.springframework.beans.BeanUtils;

/** A property with {@link IdMintId} that is no key, or an embedded object that has some. */
sealed interface HibernateColumn {
    /** Its place among the values of the entity or embedded object that has it. */
    int index();

    boolean isUnset(Class<?> owner, Object value);

    /** Returns what replaces a value that is unset. An embedded object is changed in place, if it can be. */
    Object fill(Object value);

    static List<HibernateColumn> allOf(ManagedMappingType owner, ServiceRegistry services) {
        List<HibernateColumn> columns = new ArrayList<>();
        for (int index = 0; index < owner.getNumberOfAttributeMappings(); index++) {
            AttributeMapping attribute = owner.getAttributeMapping(index);
            PropertyAccess access = attribute.getPropertyAccess();
            Member member = access == null ? null : access.getGetter().getMember();
            // The parts of an @IdClass key are listed again, as an embedded object with no member.
            if (!(member instanceof AnnotatedElement annotated)) {
                continue;
            }
            IdMintId annotation = annotated.getAnnotation(IdMintId.class);
            if (annotation != null) {
                Class<?> type = attribute.getJavaType().getJavaTypeClass();
                IdSources sources = HibernateIdGenerator.sources(services, member);
                columns.add(new Plain(index, new IdProperty(annotation, member, type, sources)));
            } else if (attribute instanceof EmbeddableValuedModelPart embedded) {
                EmbeddableMappingType type = embedded.getEmbeddableTypeDescriptor();
                List<HibernateColumn> parts = allOf(type, services);
                if (!parts.isEmpty()) {
                    columns.add(new Embedded(index, type, parts));
                }
            }
        }
        return columns;
    }

    record Plain(int index, IdProperty property) implements HibernateColumn {
        @Override
        public boolean isUnset(Class<?> owner, Object value) {
            return property.isUnset(owner, value);
        }

        @Override
        public Object fill(Object value) {
            return property.next();
        }
    }

    record Embedded(int index, EmbeddableMappingType type, List<HibernateColumn> parts) implements HibernateColumn {
        @Override
        public boolean isUnset(Class<?> owner, Object value) {
            return value == null
                    || parts.stream().anyMatch(part -> part.isUnset(javaType(), type.getValue(value, part.index())));
        }

        @Override
        public Object fill(Object value) {
            Object embedded = value == null && !javaType().isRecord() ? BeanUtils.instantiateClass(javaType()) : value;
            Object[] values =
                    embedded == null ? new Object[type.getNumberOfAttributeMappings()] : type.getValues(embedded);
            for (HibernateColumn part : parts) {
                if (part.isUnset(javaType(), values[part.index()])) {
                    values[part.index()] = part.fill(values[part.index()]);
                }
            }
            if (javaType().isRecord()) {
                return newRecord(values);
            }
            type.setValues(embedded, values);
            return embedded;
        }

        /** Hibernate's own way to make one differs between versions 6 and 7. */
        private Object newRecord(Object[] values) {
            RecordComponent[] components = javaType().getRecordComponents();
            Class<?>[] types =
                    Stream.of(components).map(RecordComponent::getType).toArray(Class<?>[]::new);
            Object[] arguments = Stream.of(components)
                    .map(each ->
                            values[type.findAttributeMapping(each.getName()).getStateArrayPosition()])
                    .toArray();
            try {
                return BeanUtils.instantiateClass(javaType().getDeclaredConstructor(types), arguments);
            } catch (NoSuchMethodException impossible) {
                throw new IllegalStateException(impossible);
            }
        }

        private Class<?> javaType() {
            return type.getJavaType().getJavaTypeClass();
        }
    }
}

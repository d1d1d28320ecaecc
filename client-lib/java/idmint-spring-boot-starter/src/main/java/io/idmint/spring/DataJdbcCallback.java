package io.idmint.spring;

import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.context.ApplicationListener;
import org.springframework.core.CollectionFactory;
import org.springframework.data.domain.Persistable;
import org.springframework.data.jdbc.core.mapping.JdbcMappingContext;
import org.springframework.data.mapping.PersistentEntity;
import org.springframework.data.mapping.PersistentPropertyAccessor;
import org.springframework.data.mapping.context.MappingContextEvent;
import org.springframework.data.mapping.model.BasicPersistentEntity;
import org.springframework.data.relational.core.conversion.DbAction;
import org.springframework.data.relational.core.conversion.MutableAggregateChange;
import org.springframework.data.relational.core.mapping.RelationalPersistentEntity;
import org.springframework.data.relational.core.mapping.RelationalPersistentProperty;
import org.springframework.data.relational.core.mapping.event.BeforeConvertCallback;
import org.springframework.data.relational.core.mapping.event.BeforeSaveCallback;
import org.springframework.data.support.IsNewStrategy;
import org.springframework.data.util.Lazy;
import org.springframework.util.ReflectionUtils;

/**
 * Serves {@link IdMintId} for Spring Data JDBC, in an aggregate's root and in all that the root holds.
 *
 * <p>It has no order, so it comes after auditing, which tells a new entity by its lack of a key.
 */
final class DataJdbcCallback
        implements ApplicationListener<MappingContextEvent<?, ?>>,
                BeforeConvertCallback<Object>,
                BeforeSaveCallback<Object> {
    private record Mapped(RelationalPersistentEntity<?> entity, Map<RelationalPersistentProperty, IdProperty> ids) {}

    private final ObjectProvider<IdSources> sources;
    private final Map<Class<?>, Mapped> mapped = new ConcurrentHashMap<>();
    private volatile boolean isUsed;

    DataJdbcCallback(ObjectProvider<IdSources> sources) {
        this.sources = sources;
    }

    /** Spring Data announces each class as it maps it, which for those of repositories is at the start. */
    @Override
    public void onApplicationEvent(MappingContextEvent<?, ?> event) {
        if (!(event.getSource() instanceof JdbcMappingContext
                && event.getPersistentEntity() instanceof RelationalPersistentEntity<?> entity)) {
            return;
        }
        Map<RelationalPersistentProperty, IdProperty> ids = new LinkedHashMap<>();
        for (RelationalPersistentProperty property : entity.getPersistentProperties(IdMintId.class)) {
            Member member = property.getField() != null ? property.getField() : property.getGetter();
            IdMintId annotation = property.getRequiredAnnotation(IdMintId.class);
            ids.put(property, new IdProperty(annotation, member, property.getType(), sources.getObject()));
            isUsed = true;
        }
        IdProperty key = ids.get(entity.getIdProperty());
        if (key != null && !entity.hasVersionProperty() && !Persistable.class.isAssignableFrom(entity.getType())) {
            setIsNewStrategy(entity, key::isUnsetIn);
        }
        mapped.put(entity.getType(), new Mapped(entity, ids));
    }

    /** Keys are needed now: an insert that is planned without one leaves it to the database. */
    @Override
    public Object onBeforeConvert(Object root) {
        Mapped type = isUsed ? mappingOf(root.getClass()) : null;
        return type == null ? root : fill(root, type.entity().isNew(root));
    }

    /** An aggregate that has its key may be inserted all the same, which shows only now. */
    @Override
    public Object onBeforeSave(Object root, MutableAggregateChange<Object> change) {
        AtomicBoolean isInserted = new AtomicBoolean();
        if (isUsed) {
            change.forEachAction(action -> isInserted.compareAndSet(false, action instanceof DbAction.InsertRoot));
        }
        return isInserted.get() ? fill(root, true) : root;
    }

    /** Returns the object, or a copy if it is immutable. What has a table of its own is inserted at every save. */
    private Object fill(Object object, boolean isInserted) {
        Mapped type = object == null ? null : mappingOf(object.getClass());
        if (type == null) {
            return object;
        }
        PersistentPropertyAccessor<Object> accessor = type.entity().getPropertyAccessor(object);
        for (RelationalPersistentProperty property : type.entity()) {
            IdProperty id = type.ids().get(property);
            if (id != null && isInserted && id.isUnsetIn(object)) {
                accessor.setProperty(property, id.next());
            } else if (property.isEntity()) {
                Object held = accessor.getProperty(property);
                Object filled = property.isEmbedded() ? fill(held, isInserted) : fillChildren(held);
                if (filled != held) {
                    accessor.setProperty(property, filled);
                }
            }
        }
        return accessor.getBean();
    }

    /** A child of a subclass is stored as the class that its property declares. */
    private Mapped mappingOf(Class<?> type) {
        Mapped found = mapped.get(type);
        return found != null || type.getSuperclass() == null ? found : mappingOf(type.getSuperclass());
    }

    /** Returns another collection or map only if a child was copied, since its property may be final. */
    private Object fillChildren(Object held) {
        boolean anyCopied = false;
        if (held instanceof Collection<?> children) {
            Collection<Object> filled = CollectionFactory.createApproximateCollection(children, children.size());
            for (Object child : children) {
                Object result = fill(child, true);
                anyCopied |= result != child;
                filled.add(result);
            }
            return anyCopied ? filled : held;
        }
        if (held instanceof Map<?, ?> children) {
            Map<Object, Object> filled = CollectionFactory.createApproximateMap(children, children.size());
            for (Map.Entry<?, ?> child : children.entrySet()) {
                Object result = fill(child.getValue(), true);
                anyCopied |= result != child.getValue();
                filled.put(child.getKey(), result);
            }
            return anyCopied ? filled : held;
        }
        return fill(held, true);
    }

    /**
     * Spring Data chooses between insert and update before any callback, and takes only null or a primitive 0 for new.
     * With any other placeholder it would update no row. It has no setter for this.
     */
    private static void setIsNewStrategy(PersistentEntity<?, ?> entity, IsNewStrategy strategy) {
        Field field = ReflectionUtils.findField(BasicPersistentEntity.class, "isNewStrategy", Lazy.class);
        if (field == null) {
            throw new IllegalStateException("idmint's starter can't serve @IdMintId on "
                    + entity.getType().getName() + " with this version of Spring Data; upgrade the starter");
        }
        ReflectionUtils.makeAccessible(field);
        ReflectionUtils.setField(field, entity, Lazy.of(() -> strategy));
    }
}

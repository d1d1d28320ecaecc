package io.idmint.spring;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import org.hibernate.engine.spi.IdentifierValue;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.event.spi.MergeContext;
import org.hibernate.event.spi.MergeEvent;
import org.hibernate.event.spi.MergeEventListener;
import org.hibernate.event.spi.PersistContext;
import org.hibernate.event.spi.PersistEvent;
import org.hibernate.event.spi.PersistEventListener;
import org.hibernate.event.spi.PreInsertEvent;
import org.hibernate.event.spi.PreInsertEventListener;
import org.hibernate.persister.entity.EntityPersister;
import org.hibernate.proxy.HibernateProxy;
import org.springframework.core.KotlinDetector;

/**
 * Prepares a new entity just before Hibernate takes it in, also by a cascade.
 *
 * <p>It fills the columns that are no key. It also clears a placeholder in the key that Hibernate would take for a
 * row's. Hibernate knows only the one that the constructor with no arguments sets, and the constructor that Kotlin's
 * JPA plugin adds sets no default value.
 */
final class HibernateListener implements PersistEventListener, MergeEventListener, PreInsertEventListener {
    private final SessionFactoryImplementor factory;
    private final Map<EntityPersister, List<HibernateColumn>> columns = new ConcurrentHashMap<>();

    // It is weak since a merge that fails never reaches AfterMerge.
    private final Map<MergeEvent, List<Runnable>> undoAfterMerge = Collections.synchronizedMap(new WeakHashMap<>());

    HibernateListener(SessionFactoryImplementor factory) {
        this.factory = factory;
    }

    @Override
    public void onPersist(PersistEvent event) {
        beforePersist(event.getSession(), event.getEntityName(), event.getObject());
    }

    @Override
    public void onPersist(PersistEvent event, PersistContext cascade) {
        onPersist(event);
    }

    @Override
    public void onMerge(MergeEvent event) {
        List<Runnable> undo = prepareIfNew(event.getSession(), event.getEntityName(), event.getOriginal(), true);
        if (!undo.isEmpty()) {
            undoAfterMerge.put(event, undo);
        }
    }

    @Override
    public void onMerge(MergeEvent event, MergeContext cascade) {
        if (!cascade.containsKey(event.getOriginal())) {
            onMerge(event);
        }
    }

    /** A StatelessSession has no earlier event. */
    @Override
    public boolean onPreInsert(PreInsertEvent event) {
        Object[] values = event.getState();
        for (HibernateColumn column : columnsOf(event.getPersister())) {
            if (column.isUnset(event.getEntity().getClass(), values[column.index()])) {
                values[column.index()] = column.fill(values[column.index()]);
                event.getPersister().setValue(event.getEntity(), column.index(), values[column.index()]);
            }
        }
        return false;
    }

    void beforePersist(SharedSessionContractImplementor session, String entityName, Object entity) {
        if (mayBeNew(session, entity)) {
            EntityPersister persister = session.getEntityPersister(entityName, entity);
            List<Runnable> undo = new ArrayList<>();
            // Where keys may be assigned, Hibernate takes whatever is persisted for new.
            if (!persister.getGenerator().allowAssignedIdentifiers()) {
                clearPlaceholder(session, persister, entity, undo);
            }
            fill(persister, entity, unsetColumns(persister, entity), false, undo);
        }
    }

    /** For calls that take both new and detached entities. Returns what puts the entity back as it was. */
    List<Runnable> prepareIfNew(
            SharedSessionContractImplementor session, String entityName, Object entity, boolean willUndo) {
        List<Runnable> undo = new ArrayList<>();
        if (mayBeNew(session, entity)) {
            EntityPersister persister = session.getEntityPersister(entityName, entity);
            boolean hadPlaceholder = clearPlaceholder(session, persister, entity, undo);
            List<HibernateColumn> unset = unsetColumns(persister, entity);
            if (!unset.isEmpty() && (hadPlaceholder || isNew(session, persister, entity))) {
                fill(persister, entity, unset, willUndo, undo);
            }
        }
        return undo;
    }

    private static boolean mayBeNew(SharedSessionContractImplementor session, Object entity) {
        return !(entity instanceof HibernateProxy)
                && !session.getPersistenceContextInternal().isEntryFor(entity);
    }

    private static boolean isNew(SharedSessionContractImplementor session, EntityPersister persister, Object entity) {
        Boolean known = persister.isTransient(entity, session);
        return known != null ? known : !hasRow(session, persister, persister.getIdentifier(entity, session));
    }

    private static boolean hasRow(SharedSessionContractImplementor session, EntityPersister persister, Object key) {
        return persister.getDatabaseSnapshot(key, session) != null;
    }

    /** Returns whether the entity is new, with a placeholder that Hibernate doesn't know. */
    private static boolean clearPlaceholder(
            SharedSessionContractImplementor session, EntityPersister persister, Object entity, List<Runnable> undo) {
        if (!(persister.getGenerator() instanceof HibernateIdGenerator generator)) {
            return false;
        }
        Object key = persister.getIdentifier(entity, session);
        IdentifierValue unsaved = persister.getIdentifierMapping().getUnsavedStrategy();
        Class<?> type = entity.getClass();
        if (key == null
                || Boolean.TRUE.equals(unsaved.isUnsaved(key))
                || !generator.key().isUnset(type, key)) {
            return false;
        }
        // Some tables have a row 0 or -1. It stays within reach, unless every new entity may have that key too.
        if (hasRow(session, persister, key)) {
            if (KotlinDetector.isKotlinType(type) || generator.key().isInitial(type, key)) {
                throw new IllegalStateException("a " + type.getName() + " has the key '" + key + "', which stands for"
                        + " no ID yet, but so has a row, and saving could overwrite it; give that row another key");
            }
            return false;
        }
        if (!generator.allowAssignedIdentifiers()) {
            persister.setIdentifier(entity, unsaved.getDefaultValue(key), session);
            undo.add(() -> persister.setIdentifier(entity, key, session));
        }
        return true;
    }

    private List<HibernateColumn> unsetColumns(EntityPersister persister, Object entity) {
        List<HibernateColumn> unset = new ArrayList<>();
        for (HibernateColumn column : columnsOf(persister)) {
            if (column.isUnset(entity.getClass(), persister.getValue(entity, column.index()))) {
                unset.add(column);
            }
        }
        return unset;
    }

    private void fill(
            EntityPersister persister,
            Object entity,
            List<HibernateColumn> unset,
            boolean willUndo,
            List<Runnable> undo) {
        for (HibernateColumn column : unset) {
            Object old = persister.getValue(entity, column.index());
            Object value = willUndo ? persister.getPropertyTypes()[column.index()].deepCopy(old, factory) : old;
            persister.setValue(entity, column.index(), column.fill(value));
            undo.add(() -> persister.setValue(entity, column.index(), old));
        }
    }

    private List<HibernateColumn> columnsOf(EntityPersister persister) {
        return columns.computeIfAbsent(persister, owner -> HibernateColumn.allOf(owner, factory.getServiceRegistry()));
    }

    /** A merge inserts a copy. If the original kept the copy's IDs, merging it again would insert them twice. */
    final class AfterMerge implements MergeEventListener {
        @Override
        public void onMerge(MergeEvent event) {
            List<Runnable> undo = undoAfterMerge.remove(event);
            if (undo != null) {
                undo.forEach(Runnable::run);
            }
        }

        @Override
        public void onMerge(MergeEvent event, MergeContext cascade) {
            onMerge(event);
        }
    }
}

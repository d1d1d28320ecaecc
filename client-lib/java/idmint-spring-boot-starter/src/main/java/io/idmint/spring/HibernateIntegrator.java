package io.idmint.spring;

import org.hibernate.boot.Metadata;
import org.hibernate.boot.spi.BootstrapContext;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import org.hibernate.event.service.spi.EventListenerRegistry;
import org.hibernate.event.spi.EventType;
import org.hibernate.event.spi.SaveOrUpdateEventListener;
import org.hibernate.integrator.spi.Integrator;
import org.hibernate.service.spi.SessionFactoryServiceRegistry;
import org.springframework.util.ClassUtils;

/** Adds a {@link HibernateListener} to every session factory. Hibernate finds this through META-INF/services. */
public final class HibernateIntegrator implements Integrator {
    @Override
    public void integrate(Metadata metadata, BootstrapContext bootstrap, SessionFactoryImplementor factory) {
        HibernateListener listener = new HibernateListener(factory);
        EventListenerRegistry events = factory.getEventEngine().getListenerRegistry();
        events.getEventListenerGroup(EventType.PERSIST).prependListener(listener);
        events.getEventListenerGroup(EventType.PERSIST_ONFLUSH).prependListener(listener);
        events.getEventListenerGroup(EventType.MERGE).prependListener(listener);
        events.getEventListenerGroup(EventType.MERGE).appendListener(listener.new AfterMerge());
        events.getEventListenerGroup(EventType.PRE_INSERT).prependListener(listener);
        if (ClassUtils.isPresent(
                "org.hibernate.event.spi.SaveOrUpdateEventListener", EventType.class.getClassLoader())) {
            Version6.listenToSave(events, listener);
        }
    }

    @Override
    public void disintegrate(SessionFactoryImplementor factory, SessionFactoryServiceRegistry services) {}

    /** Session's save and saveOrUpdate, which version 7 no longer has. */
    @SuppressWarnings("deprecation")
    private static final class Version6 {
        static void listenToSave(EventListenerRegistry events, HibernateListener listener) {
            SaveOrUpdateEventListener save =
                    event -> listener.beforePersist(event.getSession(), event.getEntityName(), event.getObject());
            SaveOrUpdateEventListener saveOrUpdate =
                    event -> listener.prepareIfNew(event.getSession(), event.getEntityName(), event.getObject(), false);
            events.getEventListenerGroup(EventType.SAVE).prependListener(save);
            events.getEventListenerGroup(EventType.SAVE_UPDATE).prependListener(saveOrUpdate);
        }
    }
}

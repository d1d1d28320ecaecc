package io.idmint.spring;

import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.orm.jpa.AbstractEntityManagerFactoryBean;

/** Gives Hibernate the app's {@link IdSources}. */
@ConditionalOnClass(AbstractEntityManagerFactoryBean.class)
class JpaConfiguration {
    /** Unlike Boot's customizer, this is the same in Boot 3 and 4, and also reaches factories that the app builds. */
    @Bean
    static BeanPostProcessor idMintJpaPostProcessor(ObjectProvider<IdSources> sources) {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessBeforeInitialization(Object bean, String name) {
                if (bean instanceof AbstractEntityManagerFactoryBean factory) {
                    factory.getJpaPropertyMap().put(HibernateIdGenerator.SOURCES_SETTING, sources.getObject());
                }
                return bean;
            }
        };
    }
}

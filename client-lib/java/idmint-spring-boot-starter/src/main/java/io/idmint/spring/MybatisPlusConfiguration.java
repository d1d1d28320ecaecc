package io.idmint.spring;

import com.baomidou.mybatisplus.core.incrementer.IdentifierGenerator;
import com.baomidou.mybatisplus.core.toolkit.GlobalConfigUtils;
import com.baomidou.mybatisplus.core.toolkit.IdWorker;
import org.apache.ibatis.session.SqlSessionFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Primary;

/**
 * Puts idmint in place of MyBatis-Plus's own Snowflake, everywhere in the app. Wherever that one was left running, it
 * would pick a worker number by itself, which may be a daemon's.
 */
@ConditionalOnClass(IdentifierGenerator.class)
@ConditionalOnProperty(name = "idmint.mybatis-plus.enabled", matchIfMissing = true)
class MybatisPlusConfiguration {
    /** It is primary, not conditional, so it wins whichever auto-configuration comes first. */
    @Bean
    @Primary
    IdentifierGenerator idMintIdentifierGenerator(IdSources sources) {
        return new MybatisPlusIdGenerator(sources);
    }

    /** A session factory that the app builds, as for a second database, never looks for that bean. */
    @Bean
    static BeanPostProcessor idMintMybatisPlusPostProcessor(
            ObjectProvider<IdentifierGenerator> generator, ObjectProvider<IdSources> sources) {
        // A bean may call IdWorker before there is any factory. Post-processors are made before every such bean.
        IdWorker.setIdentifierGenerator(entity -> generator.getObject().nextId(entity));
        return new BeanPostProcessor() {
            @Override
            public Object postProcessAfterInitialization(Object bean, String name) {
                if (bean instanceof SqlSessionFactory factory) {
                    GlobalConfigUtils.getGlobalConfig(factory.getConfiguration())
                            .setIdentifierGenerator(generator.getObject());
                    IdWorker.setIdentifierGenerator(generator.getObject());
                    factory.getConfiguration().addInterceptor(new MybatisPlusInterceptor(sources.getObject()));
                }
                return bean;
            }
        };
    }
}

package io.idmint.spring;

import io.idmint.IdSource;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Lazy;

/** Sets up the client, and each integration whose library is on the class path. */
@AutoConfiguration
@EnableConfigurationProperties(IdMintProperties.class)
@Import({
    JpaConfiguration.class,
    DataJdbcConfiguration.class,
    MybatisPlusConfiguration.class,
    Boot3HealthConfiguration.class,
    Boot4HealthConfiguration.class,
    JsonConfiguration.class,
    Jackson2Configuration.class,
    Jackson3Configuration.class,
    GsonConfiguration.class
})
public class IdMintAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean
    IdSources idMintSources(IdMintProperties properties) {
        return new IdSources(properties);
    }

    /** It is lazy so that the default generator counts for health only in an app that uses it. */
    @Bean
    @Lazy
    @ConditionalOnMissingBean
    IdSource idMintSource(IdSources sources) {
        return sources.getDefault();
    }
}

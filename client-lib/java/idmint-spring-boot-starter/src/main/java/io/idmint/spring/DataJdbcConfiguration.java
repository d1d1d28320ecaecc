package io.idmint.spring;

import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.data.jdbc.core.mapping.JdbcMappingContext;

/** Spring Data JDBC calls every callback that is a bean. */
@ConditionalOnClass(JdbcMappingContext.class)
class DataJdbcConfiguration {
    @Bean
    DataJdbcCallback idMintDataJdbcCallback(ObjectProvider<IdSources> sources) {
        return new DataJdbcCallback(sources);
    }
}

package io.idmint.spring;

import io.idmint.IdMint;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;

/** The health indicator for Boot 4. Boot 3 has the same types in other packages. */
@ConditionalOnClass({HealthIndicator.class, ConditionalOnEnabledHealthIndicator.class})
class Boot4HealthConfiguration {
    @Bean
    @ConditionalOnMissingBean(name = "idmintHealthIndicator")
    @ConditionalOnEnabledHealthIndicator("idmint")
    HealthIndicator idmintHealthIndicator(IdSources sources) {
        return () -> {
            Health.Builder health = Health.up().withDetails(sources.healthDetails());
            try {
                sources.checkReady();
            } catch (IdMint.Failure failure) {
                health.down().withDetail("error", failure.getMessage());
            }
            return health.build();
        };
    }
}

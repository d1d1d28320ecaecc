package io.idmint.spring;

import io.idmint.IdMint;
import org.springframework.boot.actuate.autoconfigure.health.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.actuate.health.Health;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;

/** The health indicator for Boot 3. Boot 4 has the same types in other packages. */
@ConditionalOnClass({HealthIndicator.class, ConditionalOnEnabledHealthIndicator.class})
class Boot3HealthConfiguration {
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

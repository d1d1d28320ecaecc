package io.idmint.spring;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;

/** Factories that the app builds by itself, as it must for a second database. */
class HibernateSetupTest {
    @Entity
    static class Invoice {
        @Id
        @IdMintId("invoices")
        Long id;
    }

    @Entity
    static class Reading {
        @Id
        @IdMintId
        Double id;
    }

    static ApplicationContextRunner withFactory(ApplicationContextRunner app, Class<?> entity) {
        return app.withBean(LocalContainerEntityManagerFactoryBean.class, () -> {
            var factory = new LocalContainerEntityManagerFactoryBean();
            factory.setDataSource(new DriverManagerDataSource("jdbc:h2:mem:"));
            factory.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
            factory.setManagedTypes(PersistenceManagedTypes.of(entity.getName()));
            return factory;
        });
    }

    @Test
    void theAnnotationChoosesTheGenerator() {
        withFactory(Apps.IN_MEMORY, Invoice.class)
                .run(app -> assertThat(Apps.generatorsUsed(app)).isEqualTo(List.of("invoices")));
    }

    @Test
    void aKeyOfAnotherTypeStopsTheStart() {
        withFactory(Apps.IN_MEMORY, Reading.class)
                .run(app -> assertThat(app)
                        .getFailure()
                        .hasStackTraceContaining("Reading, which is a java.lang.Double; make it a Long"));
    }

    @Test
    void anAheadOfTimeBuildNeedsNoBeans() {
        withFactory(new ApplicationContextRunner(), Invoice.class)
                .withSystemProperties("spring.aot.processing=true")
                .run(app -> assertThat(app).hasNotFailed());
    }

    @Test
    void aStartWithoutTheAutoConfigurationSaysWhatIsMissing() {
        withFactory(new ApplicationContextRunner(), Invoice.class)
                .run(app -> assertThat(app).getFailure().hasStackTraceContaining("import IdMintAutoConfiguration"));
    }
}

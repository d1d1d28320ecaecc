package io.idmint.spring;

import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;

/** Small apps that have the starter and nothing else. */
final class Apps {
    static final ApplicationContextRunner IN_MEMORY = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(IdMintAutoConfiguration.class))
            .withPropertyValues("idmint.in-memory=true");

    private Apps() {}

    static Object generatorsUsed(ApplicationContext app) {
        return app.getBean(IdSources.class).healthDetails().get("generators");
    }
}

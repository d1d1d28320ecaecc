package io.idmint.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.idmint.IdSource;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.SpringApplication;

class AutoConfigurationTest {
    @Test
    void aNameHasOneSourceUntilTheAppStops() {
        List<IdSource> kept = new ArrayList<>();
        Apps.IN_MEMORY.withPropertyValues("idmint.generator=orders").run(app -> {
            kept.add(app.getBean(IdSource.class));
            assertThat(app.getBean(IdSources.class).get("orders")).isSameAs(kept.get(0));
            kept.get(0).close();
            assertThat(kept.get(0).nextId()).isPositive();
        });
        assertThatIllegalStateException().isThrownBy(kept.get(0)::nextId);
    }

    @Test
    void theSharedSourceConvertsTexts() {
        Apps.IN_MEMORY.withPropertyValues("idmint.generator=orders").run(app -> {
            IdSource ids = app.getBean(IdSource.class);
            UUID uuid = ids.nextUuid();
            assertThat(ids.fromText(ids.toText(42))).isEqualTo(42);
            assertThat(ids.uuidFromText(ids.toText(uuid))).isEqualTo(uuid);
        });
    }

    @Test
    void anAppStartsWithoutItsDaemonButIsNotReady(@TempDir Path folder) {
        String socket = folder.resolve("absent").toString();
        Apps.IN_MEMORY
                .withPropertyValues("idmint.in-memory=false", "idmint.socket=" + socket)
                .run(app -> assertThatThrownBy(app.getBean(IdSources.class)::checkReady)
                        .hasMessageContaining(socket));
    }

    @Test
    void aBadSettingStopsTheStart() {
        Apps.IN_MEMORY
                .withPropertyValues("idmint.in-memory=false", "idmint.timeout=0")
                .run(app -> assertThat(app).getFailure().hasMessageContaining("give 1 ms or more"));
    }

    @Test
    void theHealthIndicatorCanBeSwitchedOff() {
        Apps.IN_MEMORY.run(app -> assertThat(app).hasBean("idmintHealthIndicator"));
        Apps.IN_MEMORY
                .withPropertyValues("management.health.idmint.enabled=false")
                .run(app -> assertThat(app).doesNotHaveBean("idmintHealthIndicator"));
    }

    /** A class loader that only hides classes from conditions would miss a class that fails to link. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                "hibernate|spring-orm|spring-data|spring-web|messaging|mybatis|jackson|gson|actuator|health",
                "hibernate|spring-orm|spring-webmvc|actuator-auto"
            })
    void itStartsWithoutOptionalLibraries(String absent) throws Exception {
        String classPath = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> !Path.of(entry).getFileName().toString().matches(".*(" + absent + ").*"))
                .collect(Collectors.joining(File.pathSeparator));
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        Process process = new ProcessBuilder(java, "-XX:TieredStopAtLevel=1", "-cp", classPath, Bare.class.getName())
                .redirectErrorStream(true)
                .start();
        assertThat(new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8))
                .matches("\\d{19}\\R");
    }

    static final class Bare {
        @IdMintId("orders")
        long id;

        public static void main(String[] arguments) throws NoSuchFieldException {
            String name = Bare.class
                    .getDeclaredField("id")
                    .getAnnotation(IdMintId.class)
                    .value();
            String[] settings = {"--idmint.json.ids-as-strings=true", "--spring.main.web-application-type=none"};
            try (var app = SpringApplication.run(IdMintAutoConfiguration.class, settings)) {
                System.out.println(app.getBean(IdSources.class).get(name).nextId());
            }
        }
    }
}

package io.idmint.spring;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import org.hibernate.annotations.IdGeneratorType;
import org.hibernate.annotations.ValueGenerationType;
import org.junit.jupiter.api.Test;
import org.springframework.util.ClassUtils;

/** What can be checked of a native image without GraalVM. */
class NativeImageTest {
    /** Each is in only one of Boot 3 and 4. */
    static final Set<String> IN_ONE_VERSION = Set.of(
            "SaveOrUpdateEventListener",
            "AbstractJacksonHttpMessageConverter",
            "JacksonCodecSupport",
            "JacksonJsonMessageConverter",
            "GsonEncoder");

    @Test
    void theMetadataNamesRealClassesAndThoseThatHibernateMakes() throws IOException {
        JsonNode metadata = new ObjectMapper()
                .readTree(IdMintId.class.getResourceAsStream(
                        "/META-INF/native-image/io.idmint/idmint-spring-boot-starter/reflect-config.json"));
        List<String> names =
                metadata.valueStream().map(entry -> entry.get("name").asText()).toList();
        assertThat(names)
                .allMatch(name ->
                        ClassUtils.isPresent(name, null) || IN_ONE_VERSION.contains(ClassUtils.getShortName(name)))
                .contains(
                        IdMintId.class
                                .getAnnotation(IdGeneratorType.class)
                                .value()
                                .getName(),
                        IdMintId.class
                                .getAnnotation(ValueGenerationType.class)
                                .generatedBy()
                                .getName());
    }
}
